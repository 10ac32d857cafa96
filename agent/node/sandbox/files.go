package sandbox

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/internal/tartree"
	"github.com/muster-cluster/muster/structs"
)

// Files is a container's files as the agent reaches them, whether or not it runs. They are in several trees, each opened
// by itself, so that no link leads from one to what the container may not touch.
type Files struct {
	// Spec has its Account and Volumes.
	Spec
	Dir    Dir
	Mounts []structs.Mount
	// PID and Ticks are those of its first process while that runs.
	PID   int
	Ticks uint64
}

// tree is a part of a container's files. One with neither source nor volume is its image, and one with mount is not for copying.
type tree struct {
	at, source, volume, mount string
}

// trees lists them as an image sees them, the deepest first. A program of the machine has its home there too.
func (f *Files) trees() []tree {
	trees := []tree{{at: structs.ImageHome, source: f.Dir.Home()}}
	for _, v := range f.Volumes {
		trees = append(trees, tree{at: v.PathInImage(), source: v.Source, volume: v.Name})
	}
	if f.hasImage() {
		trees = append(trees, tree{at: "/"}, tree{at: "/dev", mount: "the kernel's"}, tree{at: "/proc", mount: "the kernel's"}, tree{at: "/sys", mount: "the kernel's"})
		for _, m := range f.Mounts {
			trees = append(trees, tree{at: m.Target, mount: "the node's " + m.Source})
		}
	}
	slices.SortStableFunc(trees, func(a, b tree) int { return len(b.at) - len(a.at) })
	return trees
}

func (f *Files) hasImage() bool { return f.Dir.Sandbox() == oci{} }

func isBeneath(name, dir string) bool { return structs.Roots{dir}.Of(name) != "" }

// full returns a path as trees has it. A relative one is in the home.
func (f *Files) full(name string) string {
	if inHome, isInHome := strings.CutPrefix(path.Clean(name)+"/", f.Dir.Home()+"/"); isInHome {
		name = inHome
	}
	return resolve(structs.ImageHome, name)
}

// locate opens the tree that has a full path, and returns the path within that. It follows links as the container would.
func (f *Files) locate(full string) (_ tree, _ *os.Root, within string, _ error) {
	for range maxLinks {
		trees := f.trees()
		i := slices.IndexFunc(trees, func(t tree) bool { return isBeneath(full, t.at) })
		if i < 0 {
			return tree{}, nil, "", fmt.Errorf("%s is outside the container's home; `muster exec` reaches the machine's files", full)
		}
		root, err := f.open(trees[i])
		if err != nil {
			return tree{}, nil, "", err
		}
		within = path.Join(".", strings.TrimPrefix(full, trees[i].at))
		link, rest := firstLink(root, within)
		if link == "" {
			return trees[i], root, within, nil
		}
		target, err := root.Readlink(link)
		if root.Close(); err != nil {
			return tree{}, nil, "", err
		}
		full = f.full(path.Join(resolve(path.Join(trees[i].at, path.Dir(link)), target), rest))
	}
	return tree{}, nil, "", fmt.Errorf("%s: there are too many links on the way", full)
}

const maxLinks = 40

// firstLink splits a path at its first element that is a link, or returns "".
func firstLink(root *os.Root, name string) (link, rest string) {
	elements := strings.Split(name, "/")
	for i := range elements {
		if info, err := root.Lstat(path.Join(elements[:i+1]...)); err == nil && info.Mode().Type() == fs.ModeSymlink {
			return path.Join(elements[:i+1]...), path.Join(elements[i+1:]...)
		}
	}
	return "", ""
}

func (f *Files) open(t tree) (*os.Root, error) {
	switch {
	case t.mount != "":
		return nil, fmt.Errorf("%s is %s, and not the container's own; `muster exec` reaches it", t.at, t.mount)
	case t.source == "" && f.PID != 0:
		return openRunningImage(f.PID, f.Ticks)
	case t.source == "":
		return f.Dir.bundle().openEnded()
	}
	root, err := os.OpenRoot(t.source)
	if errors.Is(err, fs.ErrNotExist) && t.volume != "" {
		return nil, fmt.Errorf("its volume %s has since moved, or been deleted", t.volume)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("its files have been removed, or it never started")
	}
	return root, err
}

// beneath returns the other trees that lie within a path of one, the shallowest first.
func (f *Files) beneath(of tree, within string) []tree {
	full := path.Join(of.at, within)
	trees := slices.DeleteFunc(f.trees(), func(t tree) bool { return t.at == full || !isBeneath(t.at, full) })
	slices.Reverse(trees)
	return trees
}

// Pack writes a tar that has one file or directory at its top, and says what of that it has left out.
func (f *Files) Pack(name string, to io.Writer) (leftOut []string, _ error) {
	found, root, within, err := f.locate(f.full(name))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if _, err := root.Lstat(within); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s in the container", name)
	}
	archive, top := tar.NewWriter(to), cmp.Or(strings.Trim(path.Base(f.full(name)), "/"), "root")
	inner := f.beneath(found, within)
	nameOf := func(t tree) string { return path.Join(top, strings.TrimPrefix(t.at, path.Join(found.at, within))) }
	hidden := structs.Each(inner, nameOf)
	err = tartree.Pack(archive, root, within, top, hidden...)
	for i, t := range inner {
		if t.mount != "" {
			leftOut = append(leftOut, t.at)
		} else if err == nil {
			err = f.packTree(archive, t, nameOf(t), hidden[i+1:])
		}
	}
	if err != nil {
		return nil, err
	}
	return leftOut, archive.Close()
}

func (f *Files) packTree(archive *tar.Writer, t tree, as string, hidden []string) error {
	root, err := f.open(t)
	if err != nil {
		return err
	}
	defer root.Close()
	return tartree.Pack(archive, root, ".", as, hidden...)
}

// Unpack writes a tar that has one file or directory, called ownName, at its top. claim is asked before a volume is written, and charge before each entry.
func (f *Files) Unpack(to, ownName string, from io.Reader, claim func(volume string) error, charge func(bytes int64) error) error {
	full, err := f.destination(to, ownName)
	if err != nil {
		return err
	}
	found, root, within, err := f.locate(full)
	if err != nil {
		return err
	}
	defer root.Close()
	dir, err := root.Stat(path.Dir(within))
	switch inner := f.beneath(found, within); {
	case err != nil:
		return fmt.Errorf("there is no directory %s in the container", path.Dir(strings.TrimPrefix(full, structs.ImageHome+"/")))
	case len(inner) > 0:
		return fmt.Errorf("%s holds %s, which is kept apart; copy to that by itself", full, inner[0].at)
	case found.volume != "":
		err = claim(found.volume)
	case f.PID == 0:
		err = errors.New("its program is not running, so only its volumes take files; -task NAME copies to a task that is")
	}
	if err != nil {
		return err
	}
	writer := tartree.NewWriter(root)
	uid, gid := tartree.OwnerOf(dir)
	if writer.Owner = &[2]int{uid, gid}; dir.Mode()&fs.ModeSticky != 0 && found.volume == "" && f.Account != nil {
		writer.Owner = &[2]int{f.Account.UID, f.Account.GID} // as in /tmp
	}
	return writer.Unpack(from, within, charge)
}

func (f *Files) destination(to, ownName string) (string, error) {
	found, root, within, err := f.locate(f.full(to))
	if err != nil {
		return "", err
	}
	defer root.Close()
	full := path.Join(found.at, within)
	switch info, err := root.Stat(within); {
	case err == nil && info.IsDir():
		return path.Join(full, path.Base(path.Join("/", ownName))), nil
	case strings.HasSuffix(to, "/"):
		return "", fmt.Errorf("there is no directory %s in the container", to)
	}
	return full, nil
}

// layersName lists the image's layers in a bundle.
const layersName = "layers"

// openEnded shows the image as the container has left it, and cannot be written.
func (b bundle) openEnded() (*os.Root, error) {
	list, err := os.ReadFile(b.path(layersName))
	if err != nil {
		return nil, errors.New("it was started by an earlier build, or never started, so only its home can be copied")
	}
	root, err := openLayers(append([]string{b.path(upperName)}, strings.Split(string(list), "\x00")...))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("its image is no longer on the node, so only its home and its volumes can be copied")
	}
	return root, err
}

// PackImageDir writes what the image has in a directory as a tar. It writes nothing if there is no such directory.
func (s *Spec) PackImageDir(dir string, to io.Writer) error {
	if s.Image == nil {
		return nil
	}
	root, err := openLayers(s.Image.Layers)
	if err != nil {
		return err
	}
	defer root.Close()
	within := path.Join(".", dir)
	for range maxLinks {
		if link, rest := firstLink(root, within); link != "" {
			target, _ := root.Readlink(link) // a layer does not change
			within = path.Join(".", resolve("/"+path.Dir(link), target), rest)
		}
	}
	if info, err := root.Lstat(within); err != nil || !info.IsDir() {
		return nil
	}
	archive := tar.NewWriter(to)
	if err := tartree.Pack(archive, root, within, "."); err != nil {
		return err
	}
	return archive.Close()
}
