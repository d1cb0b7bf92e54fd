; The Arm instructions in `neon.rs`, which LLVM has no portable IR for. The compiler puts each
; vector of floats for $V, its element for $T, and LLVM's suffix for $W.

; Adds neighbours, first those of %a and then those of %b.
define $V @kernel.neon.faddp.$W($V %a, $V %b) alwaysinline {
  %even = shufflevector $V %a, $V %b, $EVEN
  %odd = shufflevector $V %a, $V %b, $ODD
  %sums = fadd $V %even, %odd
  ret $V %sums
}

; The sum across a vector is a tree of such pairs.
define $T @kernel.neon.faddv.$W($V %x) alwaysinline {
  %pairs = call $V @kernel.neon.faddp.$W($V %x, $V %x)
  %fours = call $V @kernel.neon.faddp.$W($V %pairs, $V %pairs)
  %sum = extractelement $V $LAST, i32 0
  ret $T %sum
}
