package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// ErrNoProgram has a launcher exit with ExitNotFound.
var ErrNoProgram = errors.New("there is no such program")

// execute replaces this process with the container's program.
func (o *Orders) execute() error {
	program, err := o.findProgram()
	if err != nil {
		return err
	}
	switch err = syscall.Exec(program, o.Argv, o.Env); {
	case errors.Is(err, syscall.ENOENT):
		return fmt.Errorf("cannot run %q: %w as the interpreter or loader that it names", program, ErrNoProgram)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("cannot run %q: it is neither built for this machine nor a script with a #! line", program)
	case errors.Is(err, syscall.EACCES) && o.Account != nil:
		return fmt.Errorf("cannot run %q as uid %d: %w; it and each directory above it need `chmod o+x`", program, o.Account.UID, err)
	}
	return fmt.Errorf("cannot run %q: %w", program, err)
}

// findProgram searches the container's PATH as a shell would. It settles for a
// file that is not executable, so that the failure to run it gives the reason.
func (o *Orders) findProgram() (string, error) {
	if len(o.Argv) == 0 {
		return "", errors.New("the command is empty")
	}
	name := o.Argv[0]
	fromWorkDir := func(file string) string {
		if path.IsAbs(file) {
			return file
		}
		return path.Join(o.WorkDir, file)
	}
	if strings.Contains(name, "/") {
		if _, err := os.Stat(fromWorkDir(name)); !errors.Is(err, fs.ErrNotExist) {
			return fromWorkDir(name), nil
		} else if !path.IsAbs(name) {
			return "", fmt.Errorf("cannot run %q: %w in the container's working directory; give its full path", name, ErrNoProgram)
		}
		return "", fmt.Errorf("cannot run %q: %w", name, ErrNoProgram)
	}
	searched, unusable := LookupEnv(o.Env, "PATH"), ""
	for dir := range strings.SplitSeq(searched, ":") {
		file := fromWorkDir(path.Join(dir, name))
		switch info, err := os.Stat(file); {
		case err != nil || info.IsDir():
		case info.Mode()&0o111 != 0:
			return file, nil
		case unusable == "":
			unusable = file
		}
	}
	if unusable == "" {
		return "", fmt.Errorf("cannot run %q: %w in PATH (%s)", name, ErrNoProgram, searched)
	}
	return unusable, nil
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
