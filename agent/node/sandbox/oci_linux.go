package sandbox

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/agent/node/sandbox/pid1"
	"github.com/muster-cluster/muster/structs"
)

// initPath is where a container finds its init.
const initPath = "/dev/init"

// ownInits are programs that are an init themselves, and of which some refuse to be anything but process 1.
var ownInits = []string{"catatonit", "docker-init", "dumb-init", "s6-svscan", "systemd", "tini", "tini-static"}

func init() {
	launcher.Intercept(oci{}.launcherArg(), func(parent *os.File) error {
		var o orders
		if err := structs.Wire.NewDecoder(bufio.NewReader(parent)).Decode(&o); err != nil {
			return err
		}
		if o.Exec {
			return o.execInImage()
		}
		pid, err := o.startImage()
		if err != nil {
			return err
		}
		handOver(parent, pid)
		return nil
	})
}

// handOver waits until the keeper knows the pid, so that it cannot reap that process as a stranger.
// If the keeper has died, the next finds the launcher gone, and empties the cgroup.
func handOver(parent *os.File, pid int) {
	_, _ = parent.Write(strconv.AppendInt([]byte{launcher.HandedOver}, int64(pid), 10))
	_ = unix.Shutdown(launcher.ParentFD, unix.SHUT_WR)
	_, _ = io.Copy(io.Discard, parent)
}

// isCrun tells the runtimes apart. crun can leave the cgroup to muster. runc cannot, so it is told which to enter.
func (i *Image) isCrun() bool { return strings.Contains(filepath.Base(i.Runtime), "crun") }

// runtimeCommand returns the start of the runtime's arguments.
func (o *orders) runtimeCommand() ([]string, error) {
	argv := []string{o.Image.Runtime, "--root", o.Dir.bundle().path(stateName)}
	if !o.Image.isCrun() {
		return argv, nil
	}
	return append(argv, "--cgroup-manager", "disabled"), launcher.Join(o.Cgroup.Places())
}

func runtimeEnv() []string { return []string{"PATH=" + os.Getenv("PATH")} }

// startImage returns the container's first process once the program runs. The runtime has then exited, and left that process to this one.
func (o *orders) startImage() (pid int, _ error) {
	b, executable := o.Dir.bundle(), o.initExecutable()
	if err := o.makeBundle(b, executable); err != nil {
		return 0, err
	}
	argv, err := o.runtimeCommand()
	if err != nil {
		return 0, err
	}
	// A keyring would count against the uid's quota of 200. The seccomp filter keeps the container from any.
	argv = append(argv, "--log", b.path(runtimeLogName), "--log-format", "json", "run", "--detach", "--no-new-keyring", "--bundle", string(b), "--pid-file", b.path(pidName))
	if !o.Image.isCrun() {
		argv = append(argv, "--keep") // the cgroup shows whether memory ran out
	}
	if o.Terminal != nil {
		argv = append(argv, "--console-socket", o.Terminal.Path)
	}
	report, theirs, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	files := []uintptr{0, 1, 2}
	if executable != nil {
		argv, files = append(argv, "--preserve-fds", "1"), append(files, theirs.Fd())
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, os.NewSyscallError("prctl", err)
	}
	var status syscall.WaitStatus
	child, err := syscall.ForkExec(argv[0], append(argv, o.Identity.ID), &syscall.ProcAttr{Env: runtimeEnv(), Files: files})
	if theirs.Close(); err == nil {
		_, err = syscall.Wait4(child, &status, 0, nil)
	}
	if err != nil {
		return 0, fmt.Errorf("run %s: %w", argv[0], err)
	} else if exit := ExitOf(status); exit.Code != 0 {
		return 0, errors.New(cmp.Or(b.lastError(), argv[0]+": "+exit.String()))
	}
	if errno, _ := io.ReadAll(io.LimitReader(report, 1)); len(errno) > 0 {
		return 0, o.explainExec(syscall.Errno(errno[0]))
	}
	text, err := os.ReadFile(b.path(pidName))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(text))
}

// initExecutable returns nil if the program is to be process 1 itself, as one on a terminal must be to have that in the foreground.
func (o *orders) initExecutable() []byte {
	name := o.Argv[0]
	if o.Terminal != nil || name == "/init" || strings.HasSuffix(name, "/sbin/init") || slices.Contains(ownInits, path.Base(name)) {
		return nil
	}
	return pid1.Executable(candidatesFor(name, o.Env, o.Image.WorkDir))
}

// candidatesFor lists the paths at which a program may be.
func candidatesFor(name string, env []string, workDir string) []string {
	if strings.Contains(name, "/") {
		return []string{resolve(workDir, name)}
	}
	return structs.Each(strings.Split(launcher.LookupEnv(env, "PATH"), ":"), func(dir string) string { return resolve(workDir, path.Join(dir, name)) })
}

func (o *orders) explainExec(errno syscall.Errno) error {
	name, where := o.Argv[0], "in the image"
	if !strings.Contains(name, "/") {
		where = "in the image's PATH (" + launcher.LookupEnv(o.Env, "PATH") + ")"
	} else if !path.IsAbs(name) {
		where = "in the working directory " + o.Image.WorkDir
	}
	switch errno {
	case syscall.ENOENT:
		return fmt.Errorf("cannot run %q: %w %s, or the interpreter or loader that it names is not found", name, launcher.ErrNoProgram, where)
	case syscall.ENOEXEC:
		return fmt.Errorf("cannot run %q: it is neither built for this machine nor a script with a #! line", name)
	}
	return fmt.Errorf("cannot run %q as the image's uid %d: %w", name, o.Image.User.UID, errno)
}

// execInImage replaces this process with the runtime, which stays as the command's parent.
func (o *orders) execInImage() error {
	argv, err := o.runtimeCommand()
	if err != nil {
		return err
	}
	process, err := o.Dir.bundle().execProcess(o.Argv, o.Terminal)
	if errors.Is(err, launcher.ErrNoProgram) {
		return err
	} else if err != nil {
		return fmt.Errorf("the container is not running: %w", err)
	}
	defer process.Close()
	if argv = append(argv, "exec", "--process", launcher.PathOf(process)); o.Terminal != nil {
		// The runtime makes another terminal within the container, and relays to it.
		if argv, err = append(argv, "--tty"), takeTerminal(o.Terminal.Path); err != nil {
			return err
		}
	}
	argv = append(argv, o.Identity.ID)
	return fmt.Errorf("run %s: %w", argv[0], syscall.Exec(argv[0], argv, runtimeEnv()))
}

// takeTerminal makes a device this session's terminal, and this process's input and output.
func takeTerminal(device string) error {
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		err = cmp.Or(unix.IoctlSetInt(fd, unix.TIOCSCTTY, 0), unix.Dup3(fd, 0, 0), unix.Dup3(fd, 1, 0), unix.Dup3(fd, 2, 0))
	}
	if err != nil {
		return fmt.Errorf("take its terminal: %w", err)
	}
	return nil
}

// execProcess returns a file, for the runtime to inherit, that describes the container's
// process with another command. Given only the command, crun would run it as root.
func (b bundle) execProcess(argv []string, terminal *Terminal) (*os.File, error) {
	data, err := os.ReadFile(b.path(specName))
	if err != nil {
		return nil, err
	}
	spec := specs.Spec{Process: &specs.Process{}}
	if err := json.Unmarshal(data, &spec); err != nil {
		return nil, err
	}
	if spec.Process.Args = argv; b.lacksAll(candidatesFor(argv[0], spec.Process.Env, spec.Process.Cwd)) {
		return nil, fmt.Errorf("cannot run %q: %w in the image", argv[0], launcher.ErrNoProgram)
	}
	if setTerminal(spec.Process, terminal); terminal != nil && launcher.LookupEnv(spec.Process.Env, "TERM") == "" {
		spec.Process.Env = append(spec.Process.Env, defaultTerm)
	}
	fd, err := unix.MemfdCreate("process", 0)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "process")
	return file, json.NewEncoder(file).Encode(spec.Process)
}

// lacksAll is true only if the running container surely has none of the paths. A runtime would say so in words of its own.
func (b bundle) lacksAll(paths []string) bool {
	pid, _ := os.ReadFile(b.path(pidName))
	root, err := os.OpenFile("/proc/"+string(pid)+"/root", unix.O_PATH, 0)
	if err != nil {
		return false
	}
	defer root.Close()
	return !slices.ContainsFunc(paths, func(path string) bool {
		fd, err := unix.Openat2(int(root.Fd()), path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
		if err == nil {
			unix.Close(fd)
		}
		return !errors.Is(err, unix.ENOENT)
	})
}
