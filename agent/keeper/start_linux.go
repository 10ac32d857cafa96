package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/structs"
)

var errNoProgram = errors.New("there is no such program")

func (k *keeper) start(launch *Launch) {
	id := launch.Identity.ID
	if c := k.live[id]; c != nil {
		k.tell(c.Record)
		return
	}
	c := &container{Record: Record{Identity: launch.Identity, Checks: launch.Checks}}
	switch err := k.reserve(id); {
	case errors.Is(err, fs.ErrExist):
		k.tell(k.recall(id))
		return
	case err != nil:
		c.End(ExitCannotStart, err.Error())
		k.tell(c.Record)
		return
	}

	pid, err := k.execute(launch)
	if err != nil {
		exit := structs.Exit{Code: ExitCannotStart, Message: err.Error()}
		if errors.Is(err, errNoProgram) {
			exit.Code = ExitNotFound
		}
		k.end(c, exit)
		return
	}
	stat, err := readStat(pid)
	if err != nil {
		k.log.Error("no later keeper can adopt a container", "container", id, "error", err)
	}
	c.Process = structs.Process{PID: pid, StartedAt: structs.TimeOf(time.Now())}
	c.Birth = Birth{BootID: k.bootID, Ticks: stat.ticks}
	k.live[id], k.children[pid] = c, c
	k.save(c.Record)
	k.tell(c.Record)
}

// reserve makes the container's directory. That succeeds only once, so no ID starts twice.
func (k *keeper) reserve(id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	return os.Mkdir(k.store.Dir(id), 0o700)
}

// recall returns the record of a container that is no longer live.
func (k *keeper) recall(id string) Record {
	record, err := k.store.read(id)
	if err != nil || !record.Ended() {
		record.Identity.ID = id
		record.End(structs.ExitUnknown, "it was started before, and its record is lost")
	}
	return record
}

// execute starts the process as the leader of a session, and so of a process group that it cannot leave.
func (k *keeper) execute(launch *Launch) (pid int, err error) {
	dir, home := k.store.Dir(launch.Identity.ID), k.store.Home(launch.Identity.ID)
	if err := os.Mkdir(home, 0o700); err != nil {
		return 0, err
	}
	program, err := findProgram(launch, home)
	if err != nil {
		return 0, err
	}
	attr := &syscall.ProcAttr{Dir: home, Env: launch.Env, Files: []uintptr{os.Stdin.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true}}
	for _, name := range []string{stdoutName, stderrName} {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		attr.Files = append(attr.Files, file.Fd())
	}
	switch pid, err = syscall.ForkExec(program, launch.Argv, attr); {
	case errors.Is(err, syscall.ENOENT):
		return 0, fmt.Errorf("cannot run %q: %w as the interpreter or loader that it names", program, errNoProgram)
	case errors.Is(err, syscall.ENOEXEC):
		return 0, fmt.Errorf("cannot run %q: it is neither built for this machine nor a script with a #! line", program)
	case err != nil:
		return 0, fmt.Errorf("cannot run %q: %w", program, err)
	}
	return pid, nil
}

// findProgram searches the container's PATH as a shell would. It settles for a
// file that is not executable, so that the failure to run it gives the reason.
func findProgram(launch *Launch, home string) (string, error) {
	if len(launch.Argv) == 0 {
		return "", errors.New("the command is empty")
	}
	name := launch.Argv[0]
	fromHome := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(home, path)
	}
	if strings.Contains(name, "/") {
		if _, err := os.Stat(fromHome(name)); !errors.Is(err, fs.ErrNotExist) {
			return fromHome(name), nil
		} else if !filepath.IsAbs(name) {
			return "", fmt.Errorf("cannot run %q: %w in the container's own directory; give its full path", name, errNoProgram)
		}
		return "", fmt.Errorf("cannot run %q: %w", name, errNoProgram)
	}
	searched, unusable := lookupEnv(launch.Env, "PATH"), ""
	for _, dir := range filepath.SplitList(searched) {
		path := fromHome(filepath.Join(dir, name))
		switch info, err := os.Stat(path); {
		case err != nil || info.IsDir():
		case info.Mode()&0o111 != 0:
			return path, nil
		case unusable == "":
			unusable = path
		}
	}
	if unusable == "" {
		return "", fmt.Errorf("cannot run %q: %w in PATH (%s)", name, errNoProgram, searched)
	}
	return unusable, nil
}

func lookupEnv(env []string, name string) string {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}
