package tartree

import (
	"archive/tar"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
)

func archiveOf(t *testing.T, headers ...tar.Header) io.Reader {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, h := range headers {
		testutil.Must(t, archive.WriteHeader(&h))
	}
	testutil.Must(t, archive.Close())
	return &buffer
}

func unpackTo(t *testing.T, dir string, archive io.Reader, as string) error {
	root, err := os.OpenRoot(dir)
	testutil.Must(t, err)
	defer root.Close()
	return NewWriter(root).Unpack(archive, as, func(int64) error { return nil })
}

func TestNothingIsWrittenOutsideOrThroughALink(t *testing.T) {
	outside := t.TempDir()
	testutil.Must(t, os.WriteFile(outside+"/kept", []byte("kept"), 0o600))
	link := tar.Header{Typeflag: tar.TypeSymlink, Name: "link", Linkname: outside}
	for refusal, headers := range map[string][]tar.Header{
		"leaves its directory":    {{Name: "../kept"}},
		"link is not a directory": {link, {Name: "link/kept"}},
		"hard: link is not":       {link, {Typeflag: tar.TypeLink, Name: "hard", Linkname: "link/kept"}},
		"it is a device":          {{Typeflag: tar.TypeBlock, Name: "disk"}},
		"a directory is in its":   {{Name: "dir/file"}, {Name: "dir"}},
	} {
		testutil.ErrorContains(t, unpackTo(t, t.TempDir(), archiveOf(t, headers...), ""), refusal)
	}
	link.Linkname += "/kept"
	testutil.Must(t, unpackTo(t, t.TempDir(), archiveOf(t, link, tar.Header{Name: "link"}), ""))
	if kept, err := os.ReadFile(outside + "/kept"); string(kept) != "kept" {
		t.Errorf("the file outside has %q, %v", kept, err)
	}
}

func TestATreeComesBackUnderAnotherNameWithoutSetID(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	testutil.Must(t, cmp.Or(
		os.MkdirAll(from+"/top/dir", 0o750), os.WriteFile(from+"/top/dir/file", []byte("text"), 0o700), os.Chmod(from+"/top/dir/file", 0o750|fs.ModeSetuid),
		os.Link(from+"/top/dir/file", from+"/top/same"), os.Symlink("/etc", from+"/top/out"), syscall.Mkfifo(from+"/top/pipe", 0o600),
	))
	root, err := os.OpenRoot(from)
	testutil.Must(t, err)
	defer root.Close()
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	testutil.Must(t, cmp.Or(Pack(archive, root, "top", "top"), archive.Close(), unpackTo(t, to, &buffer, "copy")))

	var found []string
	testutil.Must(t, filepath.Walk(to+"/copy", func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			found = append(found, fmt.Sprint(path[len(to):], " ", info.Mode(), " ", info.Sys().(*syscall.Stat_t).Nlink))
		}
		return err
	}))
	if want := []string{"/copy/dir/file -rwxr-x--- 2", "/copy/out Lrwxrwxrwx 1", "/copy/pipe prw------- 1", "/copy/same -rwxr-x--- 2"}; !slices.Equal(found, want) {
		t.Errorf("got %q, want %q", found, want)
	}
}
