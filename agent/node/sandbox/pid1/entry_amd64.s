#include "go_asm.h"
#include "textflag.h"

#define SYS_write 1
#define SYS_close 3
#define SYS_rt_sigprocmask 14
#define SYS_clone 56
#define SYS_execve 59
#define SYS_wait4 61
#define SYS_kill 62
#define SYS_fcntl 72
#define SYS_setpgid 109
#define SYS_rt_sigtimedwait 128
#define SYS_exit_group 231

#define SIGCHLD 17
#define SIG_SETMASK 2
#define F_SETFD 2
#define FD_CLOEXEC 1
#define WNOHANG 1
#define ENOENT 2
#define ENOTDIR 20

// CALL4 leaves the result, or the negated errno, in AX.
#define CALL4(number, a, b, c, d) \
	MOVQ a, DI; MOVQ b, SI; MOVQ c, DX; MOVQ d, R10; MOVQ $number, AX; SYSCALL

TEXT ·code(SB), NOSPLIT, $0-8
	MOVQ $·entry(SB), AX
	MOVQ AX, ret+0(FP)
	RET

// R12 is the first stack word, argc, which later serves as a buffer. R13 is the program's pid.
TEXT ·entry(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ SP, R12
	CALL4(SYS_rt_sigprocmask, $SIG_SETMASK, $const_allSignals, $0, $8)
	CALL4(SYS_clone, $SIGCHLD, $0, $0, $0)
	MOVQ AX, R13
	CMPQ AX, $0
	JEQ  child
	JLT  report
	CALL4(SYS_close, $const_reportFD, $0, $0, $0)

await:
	CALL4(SYS_rt_sigtimedwait, $const_allSignals, $0, $0, $8)
	CMPQ AX, $SIGCHLD
	JEQ  reap
	CMPQ AX, $0
	JLE  await
	CALL4(SYS_kill, R13, AX, $0, $0)
	JMP  await

reap:
	CALL4(SYS_wait4, $-1, R12, $WNOHANG, $0)
	CMPQ AX, $0
	JLE  await
	CMPQ AX, R13
	JNE  reap

	// The status has the signal in its low 7 bits, or else the exit code in its second byte.
	MOVBQZX 1(R12), BX
	MOVBQZX (R12), AX
	ANDQ    $127, AX
	JEQ     exit
	LEAQ    128(AX), BX

exit:
	CALL4(SYS_exit_group, BX, $0, $0, $0)

	// The program gets a process group of its own, or a signal to the init's would reach it twice.
	// R13 is now the most telling errno, BX the next path, R14 the arguments and R15 the environment.
child:
	CALL4(SYS_setpgid, $0, $0, $0, $0)
	CALL4(SYS_fcntl, $const_reportFD, $F_SETFD, $FD_CLOEXEC, $0)
	CALL4(SYS_rt_sigprocmask, $SIG_SETMASK, $const_noSignals, $0, $8)
	MOVQ $-ENOENT, R13
	MOVQ $const_candidates, BX
	MOVQ (R12), AX
	LEAQ 16(R12), R14
	LEAQ (R14)(AX*8), R15

try:
	CMPB (BX), $0
	JEQ  report
	CALL4(SYS_execve, BX, R14, R15, $0)
	CMPQ AX, $-ENOENT
	JEQ  skip
	CMPQ AX, $-ENOTDIR
	JEQ  skip
	MOVQ AX, R13

skip:
	INCQ BX
	CMPB -1(BX), $0
	JNE  skip
	JMP  try

report:
	NEGQ R13
	MOVQ R13, (R12)
	CALL4(SYS_write, $const_reportFD, R12, $1, $0)
	MOVQ $126, BX
	JMP  exit
