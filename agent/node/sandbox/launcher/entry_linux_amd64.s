#include "go_asm.h"
#include "textflag.h"

TEXT ·code(SB), NOSPLIT, $0-8
	MOVQ $·entry(SB), AX
	MOVQ AX, ret+0(FP)
	RET

// R12 is the list. R13 counts the bytes that have been read of it, and is then the next call.
TEXT ·entry(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ $const_listAddress, R12
	MOVQ R12, DI
	MOVQ $const_maxListBytes, SI
	MOVQ $const_listProtection, DX
	MOVQ $const_listMapping, R10
	MOVQ $-1, R8
	MOVQ $0, R9
	MOVQ $const_sysMmap, AX
	SYSCALL
	MOVQ $0, R13

	// If there was no memory to map, the read fails too.
more:
	MOVQ $const_ParentFD, DI
	LEAQ (R12)(R13*1), SI
	MOVQ $const_maxListBytes, DX
	SUBQ R13, DX
	MOVQ $const_sysRead, AX
	SYSCALL
	CMPQ AX, $0
	JLE  exit
	ADDQ AX, R13
	CMPQ R13, $header__size
	JLT  more
	CMPQ R13, header_bytes(R12)
	JLT  more
	MOVQ header_first(R12), R13

next:
	MOVQ    record_number(R13), AX
	MOVQ    record_args+0(R13), DI
	MOVQ    record_args+8(R13), SI
	MOVQ    record_args+16(R13), DX
	MOVQ    record_args+24(R13), R10
	MOVQ    record_args+32(R13), R8
	MOVQ    record_args+40(R13), R9
	SYSCALL
	MOVQ    record_id(R13), BX
	MOVQ    BX, header_last(R12)
	MOVQ    AX, header_result(R12)
	MOVQ    record_onFailure(R13), BX
	MOVQ    record_onSuccess(R13), R13
	CMPQ    AX, $0
	CMOVQLT BX, R13
	JMP     next

exit:
	MOVQ $const_ExitCannotStart, DI
	MOVQ $const_sysExit, AX
	SYSCALL
	JMP  exit
