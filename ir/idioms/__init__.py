"""What NVIDIA's richer instructions do, composed from the IR. Both front ends use these."""
