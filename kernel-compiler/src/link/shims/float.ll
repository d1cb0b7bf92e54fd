; Support for `f32` and `f64`. The compiler puts each type for $T, and its suffix for $W.

define $T @kernel.sqrt.$W($T %x) alwaysinline {
  %root = call $T @llvm.sqrt.$W($T %x)
  ret $T %root
}

define $T @kernel.roundeven.$W($T %x) alwaysinline {
  %rounded = call $T @llvm.roundeven.$W($T %x)
  ret $T %rounded
}

define $T @kernel.fma.$W($T %x, $T %y, $T %z) alwaysinline {
  %sum = call $T @llvm.fma.$W($T %x, $T %y, $T %z)
  ret $T %sum
}

; The back end can't convert to or from 128 bits. 0x43F0.. is 2^64, and 0x3BF0.. its inverse.
define i128 @kernel.to_u128.$W($T %x) alwaysinline {
  %scaled = fmul $T %x, 0x3BF0000000000000
  %high = call i64 @llvm.fptoui.sat.i64.$W($T %scaled)
  %taken = uitofp i64 %high to $T
  %whole = fmul $T %taken, 0x43F0000000000000
  %rest = fsub $T %x, %whole
  %low = call i64 @llvm.fptoui.sat.i64.$W($T %rest)
  %one = insertelement <2 x i64> poison, i64 %low, i32 0
  %both = insertelement <2 x i64> %one, i64 %high, i32 1
  %joined = bitcast <2 x i64> %both to i128
  %over = fcmp oge $T %scaled, 0x43F0000000000000
  %result = select i1 %over, i128 -1, i128 %joined
  ret i128 %result
}

define i128 @kernel.to_i128.$W($T %x) alwaysinline {
  %size = call $T @llvm.fabs.$W($T %x)
  %magnitude = call i128 @kernel.to_u128.$W($T %size)
  %negative = fcmp olt $T %x, 0.0
  %extra = zext i1 %negative to i128
  %most = add i128 170141183460469231731687303715884105727, %extra
  %capped = call i128 @llvm.umin.i128(i128 %magnitude, i128 %most)
  %negated = sub i128 0, %capped
  %result = select i1 %negative, i128 %negated, i128 %capped
  ret i128 %result
}

; Converts the top 64 bits, with the lowest set if any below them is, so that it rounds once.
define $T @kernel.from_u128.$W(i128 %n) alwaysinline {
  %zeros = call i128 @llvm.ctlz.i128(i128 %n, i1 false)
  %shift = call i128 @llvm.usub.sat.i128(i128 64, i128 %zeros)
  %top = lshr i128 %n, %shift
  %back = shl i128 %top, %shift
  %inexact = icmp ne i128 %back, %n
  %sticky = zext i1 %inexact to i64
  %bits = trunc i128 %top to i64
  %marked = or i64 %bits, %sticky
  %rounded = uitofp i64 %marked to $T
  %count = trunc i128 %shift to i64
  %half = lshr i64 %count, 1
  %other = sub i64 %count, %half
  %first = shl i64 1, %half
  %second = shl i64 1, %other
  %a = uitofp i64 %first to $T
  %b = uitofp i64 %second to $T
  %partly = fmul $T %rounded, %a
  %result = fmul $T %partly, %b
  ret $T %result
}

define $T @kernel.from_i128.$W(i128 %n) alwaysinline {
  %magnitude = call i128 @llvm.abs.i128(i128 %n, i1 false)
  %size = call $T @kernel.from_u128.$W(i128 %magnitude)
  %negative = icmp slt i128 %n, 0
  %negated = fneg $T %size
  %result = select i1 %negative, $T %negated, $T %size
  ret $T %result
}

; Squares and multiplies in the host's order, to round as the host does.
define $T @kernel.powi.$W($T %x, i32 %n) alwaysinline {
start:
  %size = call i32 @llvm.abs.i32(i32 %n, i1 false)
  br label %step
step:
  %power = phi $T [ %x, %start ], [ %square, %step ]
  %so_far = phi $T [ 1.0, %start ], [ %product, %step ]
  %bits = phi i32 [ %size, %start ], [ %rest, %step ]
  %odd = trunc i32 %bits to i1
  %times = fmul $T %so_far, %power
  %product = select i1 %odd, $T %times, $T %so_far
  %square = fmul $T %power, %power
  %rest = lshr i32 %bits, 1
  %ended = icmp eq i32 %rest, 0
  br i1 %ended, label %done, label %step
done:
  %negative = icmp slt i32 %n, 0
  br i1 %negative, label %invert, label %positive
invert:
  %inverse = fdiv $T 1.0, %product
  ret $T %inverse
positive:
  ret $T %product
}
