package command

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/internal/tartree"
)

var _ = declare(sectionWork,
	command{
		name: "cp", arguments: "FROM TO", summary: "Copy a file or a directory from or to a container, as NAME:PATH", setup: copyFiles,
		examples: []string{"muster cp web:/etc/nginx/nginx.conf .", "muster cp ./maps arena-4kq7zr2m:maps"},
	},
)

// inContainer matches NAME:PATH. One letter would be a drive of Windows.
var inContainer = regexp.MustCompile(`(?s)^([a-z0-9][a-z0-9.-]` + map[bool]string{true: "+", false: "*"}[runtime.GOOS == "windows"] + `(?:/\d+)?):(.*)$`)

func copyFiles(in *invocation) action {
	task := in.taskFlag()
	return in.connect(2, 2, func() error {
		from, to := inContainer.FindStringSubmatch(in.args[0]), inContainer.FindStringSubmatch(in.args[1])
		if (from == nil) == (to == nil) {
			return in.misused("write just one of the two as NAME:PATH, and a local path with a colon as ./PATH")
		}
		remote := slices.Concat(from, to)
		id, err := in.pickContainer(remote[1], true)
		if err != nil {
			return err
		}
		in.catchInterrupt()
		files, meter := api.Files{Container: id, Task: *task, Path: cmp.Or(remote[2], ".")}, in.newMeter("copying")
		if from != nil {
			return meter.end(in.copyFrom(files, in.args[1], meter), "")
		}
		return meter.end(in.copyTo(files, in.args[0], meter), "")
	})
}

// piped passes what write gives to read, and returns the failure that came first.
func piped(write func(io.Writer) error, read func(io.Reader) error) error {
	from, to := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(to)
		written <- err
		to.CloseWithError(err)
	}()
	err := read(from)
	if err == nil {
		_, _ = io.Copy(io.Discard, from) // so that the writer comes to its end
	}
	select {
	case failure := <-written:
		return cmp.Or(failure, err)
	default:
		from.CloseWithError(err)
		return cmp.Or(err, <-written)
	}
}

// copyFrom takes "-" for a tar on standard output.
func (in *invocation) copyFrom(files api.Files, to string, meter io.Writer) error {
	download := func(w io.Writer) error { return in.client.CopyFrom(in.ctx, files, io.MultiWriter(w, meter), in.stderr) }
	if to == "-" {
		return download(in.stdout)
	}
	dir, name := filepath.Dir(to), filepath.Base(to)
	if info, err := os.Stat(to); err == nil && info.IsDir() {
		if dir, name = to, path.Base(files.Path); !filepath.IsLocal(name) {
			name = "."
		}
	} else if os.IsPathSeparator(to[len(to)-1]) {
		return fmt.Errorf("there is no directory %s; make it first", to)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return piped(download, func(r io.Reader) error {
		return tartree.NewWriter(root).Unpack(r, name, func(int64) error { return nil })
	})
}

func (in *invocation) copyTo(files api.Files, from string, meter io.Writer) error {
	name := filepath.Base(from)
	resolved, err := filepath.EvalSymlinks(from)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(resolved))
	if err != nil {
		return err
	}
	defer root.Close()
	return piped(func(w io.Writer) error {
		archive := tar.NewWriter(io.MultiWriter(w, meter))
		if err := tartree.Pack(archive, root, filepath.Base(resolved), "top"); err != nil {
			return err
		}
		return archive.Close()
	}, func(r io.Reader) error { return in.client.CopyTo(in.ctx, files, name, r) })
}
