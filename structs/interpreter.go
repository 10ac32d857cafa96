package structs

import (
	"path"
	"regexp"
	"strings"
)

var (
	// interpreter matches the programs that run a script which their first arguments give.
	interpreter = regexp.MustCompile(`^((ba|da|a|k|z|fi|c|tc)?sh|su|runuser|flock|script|python|pypy|perl|ruby|node|nodejs|php|Rscript|julia|lua|tclsh|[gmn]?awk|psql|mysql)[\d.]*$`)
	// evaluator matches those that take code in any argument, and launcher those that start the program which an argument names.
	evaluator = regexp.MustCompile(`^(su|runuser|script|ssh|watch|sed|psql|mysql|mariadb|sqlite3)$`)
	launcher  = regexp.MustCompile(`^(env|sudo|doas|nice|ionice|nohup|setsid|stdbuf|time|timeout|taskset|numactl|xargs|busybox|tini|dumb-init|flock|chroot|gosu|su-exec)$`)
	// takesOperand matches the launchers that take a file or a user before the program.
	takesOperand = regexp.MustCompile(`^(flock|chroot|gosu|su-exec)$`)

	// scriptFlag matches the flags after which comes a program's text, as in sh -ec and perl -e, and scriptValue those that have it for their value.
	scriptFlag  = regexp.MustCompile(`^(-[A-Za-z]*[ce]|--(command|eval))$`)
	scriptValue = regexp.MustCompile(`^(-[A-Za-z]*[ce]|--(command|eval|execute|print))=`)
	// lastFlag matches those whose script ends the options. After perl -e or node -e, a value could be a second -e.
	lastFlag = regexp.MustCompile(`^(-[A-Za-z]*c([A-Za-z]*[a-np-zA-NP-Z])?|-m|--)$`)
	// loadFlag matches those that take a file which is not the script.
	loadFlag   = regexp.MustCompile(`^(-[rICD]|--(require|import|loader|rcfile|init-file|chdir))$`)
	assignment = regexp.MustCompile(`^\w+=`)
	fileName   = regexp.MustCompile(`^[\w./-]*[./][A-Za-z][\w-]*$`)
)

// expectation is what a command line has yet to give.
type expectation int

const (
	expectProgram expectation = iota
	expectScript
	expectCode
	expectData
)

// mayBeCode reports of each argument whether its text could be run. With inImage they follow an entry point that may be an interpreter.
func mayBeCode(argv []string, inImage bool) []bool {
	isCode, expects, interprets := make([]bool, len(argv)), expectProgram, inImage
	before, hasOperand, zeroth := "", false, -1
	for i, arg := range argv {
		// Most entry points are programs with options of their own.
		isOption := inImage && i > 0 && isFlag(argv[0]) && expects == expectProgram && strings.HasPrefix(arg, "--")
		isCode[i] = expects != expectData && !isOption || interprets && (scriptFlag.MatchString(before) || scriptValue.MatchString(arg))
		switch name := path.Base(arg); {
		case expects == expectCode, i == zeroth: // a shell's $0 is often "sh"
		case expects == expectProgram && i > 0 && assignment.MatchString(arg): // as in env SHELL=/bin/sh
		case expects == expectProgram && evaluator.MatchString(name):
			expects = expectCode
		case expects == expectProgram && launcher.MatchString(name):
			hasOperand = takesOperand.MatchString(name)
		case interpreter.MatchString(name):
			expects, interprets = expectScript, true
		case expects == expectScript && arg == "--" && i > 1 && !isFlag(before) && scriptFlag.MatchString(argv[i-2]):
			expects = expectData
		case expects == expectData, isFlag(arg):
		case expects == expectScript && lastFlag.MatchString(before):
			expects, zeroth = expectData, i+1
		case mayBeValueOf(before, arg):
		case expects == expectProgram && i > 0 && (strings.Contains(arg, "=") || strings.IndexAny(arg, "0123456789") == 0): // as in env A=b, or timeout 1h
		case hasOperand:
			hasOperand = false
		default:
			expects = expectData
		}
		before = arg
	}
	return isCode
}

func isFlag(arg string) bool { return strings.IndexAny(arg, "-+") == 0 }

// mayBeValueOf tells python -W ignore from python -u train.py.
func mayBeValueOf(flag, arg string) bool {
	return isFlag(flag) && flag != "--" && !strings.Contains(flag, "=") && (loadFlag.MatchString(flag) || !fileName.MatchString(arg))
}
