"""GPUs' names as `nvidia-smi` prints them, against NVIDIA's "CUDA GPUs" pages."""

import pytest

from cubinkit.fatbin import Arch

NAMES = {
    50: "GeForce GTX 750 Ti, GeForce 940MX, GeForce GTX 960M, Quadro K2200, Quadro M2000M, M10",
    52: "GeForce GTX 980 Ti, GeForce GTX TITAN X, Quadro M2000, Tesla M40 24GB, GRID M60-8Q",
    53: "Jetson Nano, NVIDIA Tegra X1 (nvgpu)",
    60: "Tesla P100-PCIE-16GB, Quadro GP100",
    61: "Quadro P2000, P2000, NVIDIA TITAN X (Pascal), TITAN Xp, GeForce GTX 1060 6GB, GT 1030, "
    "GeForce GTX 1070 with Max-Q Design, Tesla P40, Quadro P400, P106-100, gtx1080ti",
    70: "Tesla V100-SXM2-32GB, Tesla V100S-PCIE-32GB, TITAN V, GRID V100D-16Q",
    72: "Jetson AGX Xavier, Xavier NX",
    75: "Quadro RTX 4000, MX450, NVIDIA GeForce MX450, NVIDIA T1000 8GB, Tesla T4, TITAN RTX, "
    "GeForce GTX 1660 SUPER, NVIDIA T600 Laptop GPU, Quadro T2000 with Max-Q Design",
    80: "NVIDIA A100-SXM4-80GB, NVIDIA A100 80GB PCIe, A100-PCIE-40GB MIG 1g.5gb, NVIDIA A30",
    86: "RTX 3060 Laptop GPU, NVIDIA GeForce RTX 3050 Ti Laptop GPU, NVIDIA GeForce RTX 2050, "
    "NVIDIA RTX A1000 6GB Laptop GPU, NVIDIA A10G, NVIDIA A10-24Q, A6000, RTX A400, rtx3090",
    87: "Jetson Orin Nano, Orin (nvgpu), NVIDIA Jetson AGX Orin Developer Kit, Jetson Orin NX",
    89: "RTX 4000 Ada, NVIDIA RTX 4000 SFF Ada Generation, NVIDIA GeForce RTX 4090 D, NVIDIA L40S, "
    "NVIDIA GeForce RTX 4070 Ti SUPER, RTX6000ADA, NVIDIA GeForce RTX 3050 A Laptop GPU, 4090",
    90: "NVIDIA H100 80GB HBM3, NVIDIA H100 NVL, NVIDIA GH200 480GB, NVIDIA GH200 144G HBM3e, "
    "NVIDIA H20-3e, GPU 0: NVIDIA H200 (UUID: GPU-db092f98-066c)",
    100: "NVIDIA B200, NVIDIA GB200",
    103: "NVIDIA B300 SXM6 AC",
    110: "NVIDIA Thor, Jetson AGX Thor",
    120: "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition, NVIDIA GeForce RTX 5090 D v2",
    121: "NVIDIA GB10, DGX Spark",
}


@pytest.mark.parametrize("sm", NAMES)
def test_names(sm):
    names = NAMES[sm].split(", ")
    assert {name: Arch.parse(name).sm for name in names} == dict.fromkeys(names, sm)


@pytest.mark.parametrize(
    ("name", "candidates"),
    [
        ("RTX 4000", r"Quadro RTX 4000 \(sm_75\).*RTX 4000 Ada \(sm_89\).*RTX PRO 4000"),
        ("TITAN X", r"GTX TITAN X \(sm_52\).*\(Pascal\) \(sm_61\)"),
    ],
)
def test_an_ambiguous_name_gets_the_candidates(name, candidates):
    with pytest.raises(ValueError, match=candidates):
        Arch.parse(name)


@pytest.mark.parametrize("name", ["", "NVIDIA", "RTX 9090", "A10000", "Radeon RX 580", "H", "sm_"])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(ValueError, match="is not an architecture or a known GPU"):
        Arch.parse(name)
