package unpack_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/node/content/unpack"
)

const limit = 1 << 20

// tarOf takes entries such as "file", "dir/", "link -> target" and "hard = target". A file holds its name.
func tarOf(t *testing.T, entries ...string) *bytes.Buffer {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, entry := range entries {
		header, content := &tar.Header{Name: entry, Mode: 0o4755, Uid: os.Getuid(), Gid: os.Getgid()}, ""
		if name, target, ok := strings.Cut(entry, " -> "); ok {
			header.Typeflag, header.Name, header.Linkname = tar.TypeSymlink, name, target
		} else if name, target, ok := strings.Cut(entry, " = "); ok {
			header.Typeflag, header.Name, header.Linkname = tar.TypeLink, name, target
		} else if !strings.HasSuffix(entry, "/") {
			header.Size, content = int64(len(entry)), entry
		}
		headerErr := w.WriteHeader(header)
		if _, err := w.Write([]byte(content)); cmp.Or(headerErr, err) != nil {
			t.Fatal(headerErr, err)
		}
	}
	w.Close()
	return &archive
}

func TestUnpacksFilesAndLinksThatStayWithin(t *testing.T) {
	dir := t.TempDir()
	if err := unpack.Tar(tarOf(t, "./", "bin/tool", "lib/link -> ../bin/tool", "hard = bin/tool", "again -> bin/tool", "again"), dir, limit); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"bin/tool": "bin/tool", "lib/link": "bin/tool", "hard": "bin/tool", "again": "again"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
			t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
		}
	}
	if info, err := os.Stat(dir + "/bin/tool"); err != nil || info.Mode() != 0o755 {
		t.Errorf("want it executable but not set-uid: %v, %v", info, err)
	}
}

func TestRefusesWhatLeavesItsDirectory(t *testing.T) {
	outside := t.TempDir()
	for name, tc := range map[string]struct {
		entries []string
		// inImages is set if a layer may have it, since it means something else there.
		inImages bool
	}{
		"parent":                   {entries: []string{"../file"}},
		"parent, later":            {entries: []string{"a/../../file"}},
		"absolute":                 {entries: []string{outside + "/file"}, inImages: true},
		"link to the parent":       {entries: []string{"a/link -> ../.."}, inImages: true},
		"through a link to one":    {entries: []string{"link -> " + outside, "near -> link", "near/file"}, inImages: true},
		"hard link through one":    {entries: []string{"link -> /etc", "hard = link/passwd"}},
		"through an absolute link": {entries: []string{"link -> " + outside, "link/file"}, inImages: true},
		"chain of links":           {entries: []string{"here -> .", "up -> here/.."}, inImages: true},
		"through a chain":          {entries: []string{"here -> .", "up -> here/..", "up/file"}, inImages: true},
		"hard link":                {entries: []string{"hard = ../file"}},
	} {
		for kind, extract := range map[string]func(string) error{
			"tar": func(dir string) error { return unpack.Tar(tarOf(t, tc.entries...), dir, limit) },
			"layer": func(dir string) error {
				_, err := unpack.Layer(tarOf(t, tc.entries...), dir, limit)
				return err
			},
		} {
			dir, err := os.MkdirTemp(outside, "")
			if err != nil {
				t.Fatal(err)
			}
			if err := extract(dir); (err == nil) != (kind == "layer" && tc.inImages) {
				t.Errorf("%s in a %s: %v", name, kind, err)
			}
			if _, err := os.Lstat(outside + "/file"); err == nil {
				t.Fatalf("%s in a %s wrote outside", name, kind)
			}
		}
	}
}

func TestZipFollowsTheSameRules(t *testing.T) {
	for name, tc := range map[string]struct {
		entry, content string
		mode           fs.FileMode
		refusal        string
	}{
		"plain":  {"a/file", "text", 0o644, ""},
		"parent": {"../file", "text", 0o644, "leaves its directory"},
		"link":   {"link", "../file", fs.ModeSymlink, "leaves its directory"},
		"bomb":   {"zeros", string(make([]byte, limit)), 0o644, "more than 1 MiB"},
	} {
		var archive bytes.Buffer
		w, header, dir := zip.NewWriter(&archive), &zip.FileHeader{Name: tc.entry, Method: zip.Deflate}, t.TempDir()
		header.SetMode(tc.mode)
		entry, _ := w.CreateHeader(header)
		if _, err := entry.Write([]byte(tc.content)); cmp.Or(err, w.Close()) != nil {
			t.Fatal(err)
		}
		err := unpack.Zip(bytes.NewReader(archive.Bytes()), int64(archive.Len()), dir, limit)
		got, _ := os.ReadFile(filepath.Join(dir, tc.entry))
		if tc.refusal == "" && (err != nil || string(got) != tc.content) || tc.refusal != "" && (err == nil || !strings.Contains(err.Error(), tc.refusal)) {
			t.Errorf("%s: %.20q, %v", name, got, err)
		}
	}
}

func TestAbsoluteLinksAreMadeAndNeverFollowed(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "python")
	if err := os.WriteFile(outside, []byte("outside"), 0o400); err != nil {
		t.Fatal(err)
	}
	venv := tarOf(t, "bin/python -> python3", "bin/python3 -> "+outside, "bin/copy = bin/python3", "over -> "+outside, "over")
	if err := unpack.Tar(venv, dir, limit); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"bin/python": "outside", "bin/python3": "outside", "bin/copy": "outside", "over": "over"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
			t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
		}
	}
	if info, err := os.Stat(outside); err != nil || info.Mode() != 0o400 {
		t.Errorf("the link's target has changed: %v, %v", info, err)
	}
}

func TestZipFromWindowsHasDirectories(t *testing.T) {
	var archive bytes.Buffer
	w, dir := zip.NewWriter(&archive), t.TempDir()
	for _, name := range []string{`maps\`, `maps\dust.txt`} {
		if _, err := w.Create(name); err != nil {
			t.Fatal(err)
		}
	}
	w.Close()
	err := unpack.Zip(bytes.NewReader(archive.Bytes()), int64(archive.Len()), dir, limit)
	if _, missing := os.Stat(dir + "/maps/dust.txt"); cmp.Or(err, missing) != nil {
		t.Error(err, missing)
	}
}
