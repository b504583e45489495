//go:build !purego

#include "textflag.h"

// func vendorPrefix() uint32
TEXT ·vendorPrefix(SB), NOSPLIT, $0-4
	XORL AX, AX
	CPUID
	MOVL BX, ret+0(FP)
	RET
