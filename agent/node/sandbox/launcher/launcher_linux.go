package launcher

import (
	"fmt"
	"path"
	"unsafe"

	"golang.org/x/sys/unix"
)

// keepMounts lets the machine's mounts into a namespace, and none out of it.
const keepMounts = unix.MS_REC | unix.MS_SLAVE

// Calls returns the system calls that carry the orders out.
func (o *Orders) Calls() *List {
	l := newList()
	l.closeSpare()
	l.must(failedTo("keep its connection from its program"), unix.SYS_FCNTL, number(ParentFD), number(unix.F_SETFD), number(unix.FD_CLOEXEC))
	if o.Terminal != "" {
		l.takeTerminal(o.Terminal, o.Account)
	}
	for _, b := range o.Binds {
		l.bind(b, o.Home)
	}
	for _, c := range o.Covers {
		failed := failedTo("give its uid a line in " + c.Target)
		l.unshareMounts(failed)
		l.mount(failed, c.Source, c.Target, unix.MS_BIND)
	}
	if o.Account != nil {
		l.revealHome(o.Home, o.Account)
	}
	for _, file := range o.Cgroups {
		failed := failedTo("enter its cgroup by " + file)
		l.open(failed, file, unix.O_WRONLY)
		l.must(failed, unix.SYS_WRITE, spare, l.text("0"), number(1)) // which stands for the writer
		l.closeSpare()
	}
	if o.Account != nil {
		l.become(o.Account)
	}
	l.must(failedTo("enter its workdir: chdir "+o.WorkDir), unix.SYS_CHDIR, l.text(o.WorkDir))
	l.execute(o)
	return l
}

func failedTo(what string) explainer {
	return func(err error) error { return fmt.Errorf("%s: %w", what, err) }
}

var (
	cwd   = number(unix.AT_FDCWD)
	spare = number(SpareFD)
)

// open makes a file the spare one.
func (l *List) open(failed explainer, file string, flags int) {
	l.must(failed, unix.SYS_OPENAT, cwd, l.text(file), number(flags))
}

func (l *List) closeSpare() { l.try(unix.SYS_CLOSE, spare) }

func (l *List) mount(failed explainer, source, target string, flags int) {
	l.must(failed, unix.SYS_MOUNT, l.text(source), l.text(target), number(0), number(flags))
}

func (l *List) unshareMounts(failed explainer) {
	if !l.hasOwnMounts {
		l.must(failed, unix.SYS_UNSHARE, number(unix.CLONE_NEWNS))
		l.mount(failed, "", "/", keepMounts)
		l.hasOwnMounts = true
	}
}

// bind follows no link in the home, which the container may have changed.
func (l *List) bind(b Bind, home string) {
	l.unshareMounts(failedTo("a volume needs the right to mount"))
	failed := failedTo("mount its volume at " + b.InHome)
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY, Resolve: unix.RESOLVE_NO_SYMLINKS}
	l.must(failed, unix.SYS_OPENAT2, cwd, l.text(path.Join(home, b.InHome)), l.bytes(bytesOf([]unix.OpenHow{how})), number(int(unsafe.Sizeof(how))))
	l.mount(failed, b.Source, SparePath, unix.MS_BIND)
	l.closeSpare()
}

// takeTerminal makes a device the session's terminal, and the program's input and output. owner may be nil.
func (l *List) takeTerminal(device string, owner *Account) {
	failed := failedTo("take its terminal")
	if l.open(failed, device, unix.O_RDWR); owner != nil {
		l.must(failed, unix.SYS_FCHOWNAT, spare, l.text(""), number(owner.UID), number(-1), number(unix.AT_EMPTY_PATH))
	}
	l.must(failed, unix.SYS_IOCTL, spare, number(unix.TIOCSCTTY))
	for fd := range 3 {
		l.must(failed, unix.SYS_DUP3, spare, number(fd))
	}
	l.closeSpare()
}
