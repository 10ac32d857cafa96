package launcher

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrNoProgram stands for ExitNotFound.
var ErrNoProgram = errors.New("there is no such program")

// execute replaces the launcher with the container's program. It searches the container's PATH as a shell
// would, and settles for a file that is not executable, so that the failure to run it gives the reason.
func (l *List) execute(o *Orders) {
	if len(o.Argv) == 0 {
		l.fail(errors.New("the command is empty"))
		return
	}
	name, argv, env := o.Argv[0], l.texts(o.Argv), l.texts(o.Env)
	runIf := func(mode int, file string) {
		at := l.text(file)
		l.when(l.try(unix.SYS_FACCESSAT, cwd, at, number(mode)), func() { l.must(o.cannotRun(file), unix.SYS_EXECVE, at, argv, env) })
	}
	isDir := func(file string) *call { return l.try(unix.SYS_FACCESSAT, cwd, l.text(file+"/"), number(unix.F_OK)) }
	if strings.Contains(name, "/") {
		file := o.fromWorkDir(name)
		l.when(isDir(file), func() { l.fail(fmt.Errorf("cannot run %q: it is a directory", name)) })
		runIf(unix.F_OK, file)
		l.must(o.cannotFind(file), unix.SYS_EXECVE, l.text(file), argv, env)
		return
	}
	searched := LookupEnv(o.Env, "PATH")
	for _, mode := range []int{unix.X_OK, unix.F_OK} {
		for dir := range strings.SplitSeq(searched, ":") {
			file := o.fromWorkDir(path.Join(dir, name))
			l.unless(isDir(file), func() { runIf(mode, file) })
		}
	}
	l.fail(fmt.Errorf("cannot run %q: %w in PATH (%s)", name, ErrNoProgram, searched))
}

func (o *Orders) fromWorkDir(file string) string {
	if path.IsAbs(file) {
		return file
	}
	return path.Join(o.WorkDir, file)
}

// cannotFind explains the failure to run a path that could not be looked up.
func (o *Orders) cannotFind(file string) explainer {
	return func(err error) error {
		switch name := o.Argv[0]; {
		case !errors.Is(err, unix.ENOENT):
			return o.cannotRun(file)(err)
		case !path.IsAbs(name):
			return fmt.Errorf("cannot run %q: %w in the container's working directory; give its full path", name, ErrNoProgram)
		default:
			return fmt.Errorf("cannot run %q: %w", name, ErrNoProgram)
		}
	}
}

func (o *Orders) cannotRun(program string) explainer {
	return func(err error) error {
		switch {
		case errors.Is(err, unix.ENOENT):
			return fmt.Errorf("cannot run %q: %w as the interpreter or loader that it names; check its #! line, also for a Windows line ending", program, ErrNoProgram)
		case errors.Is(err, unix.ENOEXEC):
			return fmt.Errorf("cannot run %q: it is neither built for this machine nor a script with a #! line", program)
		case errors.Is(err, unix.EACCES) && o.Account != nil:
			return fmt.Errorf("cannot run %q as uid %d: %w; it and each directory above it need `chmod o+x`", program, o.Account.UID, err)
		}
		return fmt.Errorf("cannot run %q: %w", program, err)
	}
}

// LookupEnv returns a variable from a list of NAME=VALUE, or "".
func LookupEnv(env []string, name string) string {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}
