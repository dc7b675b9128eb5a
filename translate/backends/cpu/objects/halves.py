"""What LLVM calls on a CPU with no conversions for halves. Not every C runtime has these."""

CONVERSIONS = """
define weak hidden float @__extendhfsf2(half %x) nounwind {
  %narrow = bitcast half %x to i16
  %bits = sext i16 %narrow to i32
  %shifted = shl i32 %bits, 13
  %size = and i32 %shifted, u0x0FFFE000
  %unscaled = bitcast i32 %size to float
  %scaled = fmul float %unscaled, 0x46F0000000000000
  %finite = bitcast float %scaled to i32
  %special = or i32 %size, u0x7F800000
  %is_special = icmp uge i32 %size, u0x0F800000
  %unsigned = select i1 %is_special, i32 %special, i32 %finite
  %sign = and i32 %bits, u0x80000000
  %signed = or i32 %unsigned, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}

define weak hidden half @__truncsfhf2(float %x) nounwind {
  %bits = bitcast float %x to i32
  %size = and i32 %bits, u0x7FFFFFFF
  %kept = lshr i32 %size, 13
  %odd = and i32 %kept, 1
  %rebiased = sub i32 %size, u0x37FFF001
  %rounded = add i32 %rebiased, %odd
  %cut = lshr i32 %rounded, 13
  %normal = call i32 @llvm.umin(i32 %cut, i32 u0x7C00)
  ; The last place of 0.5 is the least subnormal half, so adding it does the rounding.
  %absolute = bitcast i32 %size to float
  %sum = fadd float %absolute, 0.5
  %sum_bits = bitcast float %sum to i32
  %subnormal = sub i32 %sum_bits, u0x3F000000
  %is_tiny = icmp ult i32 %size, u0x38800000
  %number = select i1 %is_tiny, i32 %subnormal, i32 %normal
  %is_nan = icmp ugt i32 %size, u0x7F800000
  %unsigned = select i1 %is_nan, i32 u0x7E00, i32 %number
  %top = lshr i32 %bits, 16
  %sign = and i32 %top, u0x8000
  %signed = or i32 %unsigned, %sign
  %narrow = trunc i32 %signed to i16
  %result = bitcast i16 %narrow to half
  ret half %result
}
"""
