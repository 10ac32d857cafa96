// This follows entry_linux_amd64.s, which has the comments.

#include "go_asm.h"
#include "textflag.h"

TEXT ·code(SB), NOSPLIT, $0-8
	MOVD $·entry(SB), R0
	MOVD R0, ret+0(FP)
	RET

TEXT ·entry(SB), NOSPLIT|NOFRAME, $0-0
	MOVD $const_listAddress, R12
	MOVD R12, R0
	MOVD $const_maxListBytes, R1
	MOVD $const_listProtection, R2
	MOVD $const_listMapping, R3
	MOVD $-1, R4
	MOVD $0, R5
	MOVD $const_sysMmap, R8
	SVC
	MOVD $0, R13

more:
	MOVD $const_ParentFD, R0
	ADD  R13, R12, R1
	MOVD $const_maxListBytes, R2
	SUB  R13, R2
	MOVD $const_sysRead, R8
	SVC
	CMP  $0, R0
	BLE  exit
	ADD  R0, R13
	CMP  $header__size, R13
	BLT  more
	MOVD header_bytes(R12), R11
	CMP  R11, R13
	BLT  more
	MOVD header_first(R12), R13

next:
	MOVD record_number(R13), R8
	MOVD record_args+0(R13), R0
	MOVD record_args+8(R13), R1
	MOVD record_args+16(R13), R2
	MOVD record_args+24(R13), R3
	MOVD record_args+32(R13), R4
	MOVD record_args+40(R13), R5
	SVC
	MOVD record_id(R13), R11
	MOVD R11, header_last(R12)
	MOVD R0, header_result(R12)
	MOVD record_onFailure(R13), R11
	MOVD record_onSuccess(R13), R13
	CMP  $0, R0
	CSEL LT, R11, R13, R13
	B    next

exit:
	MOVD $const_ExitCannotStart, R0
	MOVD $const_sysExit, R8
	SVC
	B    exit
