// This follows entry_amd64.s, which has the comments.

#include "go_asm.h"
#include "textflag.h"

#define SYS_fcntl 25
#define SYS_close 57
#define SYS_write 64
#define SYS_exit_group 94
#define SYS_kill 129
#define SYS_rt_sigprocmask 135
#define SYS_rt_sigtimedwait 137
#define SYS_setpgid 154
#define SYS_clone 220
#define SYS_execve 221
#define SYS_wait4 260

#define SIGCHLD 17
#define SIG_SETMASK 2
#define F_SETFD 2
#define FD_CLOEXEC 1
#define WNOHANG 1
#define ENOENT 2
#define ENOTDIR 20

#define CALL4(number, a, b, c, d) \
	MOVD d, R3; MOVD c, R2; MOVD b, R1; MOVD a, R0; MOVD $number, R8; SVC

TEXT ·code(SB), NOSPLIT, $0-8
	MOVD $·entry(SB), R0
	MOVD R0, ret+0(FP)
	RET

TEXT ·entry(SB), NOSPLIT|NOFRAME, $0-0
	MOVD RSP, R12
	CALL4(SYS_rt_sigprocmask, $SIG_SETMASK, $const_allSignals, $0, $8)
	CALL4(SYS_clone, $SIGCHLD, $0, $0, $0)
	MOVD R0, R13
	CMP  $0, R0
	BEQ  child
	BLT  report
	CALL4(SYS_close, $const_reportFD, $0, $0, $0)

await:
	CALL4(SYS_rt_sigtimedwait, $const_allSignals, $0, $0, $8)
	CMP $SIGCHLD, R0
	BEQ reap
	CMP $0, R0
	BLE await
	CALL4(SYS_kill, R13, R0, $0, $0)
	B   await

reap:
	CALL4(SYS_wait4, $-1, R12, $WNOHANG, $0)
	CMP $0, R0
	BLE await
	CMP R13, R0
	BNE reap

	MOVBU 1(R12), R11
	MOVBU (R12), R0
	ANDS  $127, R0
	BEQ   exit
	ADD   $128, R0, R11

exit:
	CALL4(SYS_exit_group, R11, $0, $0, $0)

child:
	CALL4(SYS_setpgid, $0, $0, $0, $0)
	CALL4(SYS_fcntl, $const_reportFD, $F_SETFD, $FD_CLOEXEC, $0)
	CALL4(SYS_rt_sigprocmask, $SIG_SETMASK, $const_noSignals, $0, $8)
	MOVD $-ENOENT, R13
	MOVD $const_candidates, R11
	MOVD (R12), R0
	ADD  $16, R12, R14
	ADD  R0<<3, R14, R15

try:
	MOVBU (R11), R0
	CBZ   R0, report
	CALL4(SYS_execve, R11, R14, R15, $0)
	CMN   $ENOENT, R0
	BEQ   skip
	CMN   $ENOTDIR, R0
	BEQ   skip
	MOVD  R0, R13

skip:
	MOVBU.P 1(R11), R0
	CBNZ    R0, skip
	B       try

report:
	NEG  R13, R13
	MOVD R13, (R12)
	CALL4(SYS_write, $const_reportFD, R12, $1, $0)
	MOVD $126, R11
	B    exit
