package compat

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// released is the newest format that users have. Its fixtures are never written again.
const released = 1

var recordFixtures = flag.Bool("record-fixtures", false, "write the fixtures of the current format afresh")

// Fixture is a set of files that every later build must open whole.
type Fixture struct {
	Name string
	// Format is the version in which this build writes them.
	Format int
	// Write fills an empty directory. It runs only for `make fixtures`.
	Write func(t *testing.T, dir string)
	// Read opens a copy of the files, and returns what they mean.
	Read func(t *testing.T, dir string) []string
}

// Check compares the reading of the fixture in each format with the recorded one.
func (f Fixture) Check(t *testing.T) {
	if *recordFixtures && f.Format > released {
		f.record(t)
	}
	for format := 1; format <= f.Format; format++ {
		if _, err := os.Stat(f.path(t, format, ".zip")); format > 1 && err != nil {
			continue // that format left these files as they were
		}
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			compare(t, f.path(t, format, ".txt"), f.Read(t, unpack(t, f.path(t, format, ".zip"))),
				"Files of a released format must always read the same. If this one is not yet released, run `make fixtures`.")
		})
	}
}

func (f Fixture) path(t *testing.T, format int, suffix string) string {
	return formatPath(t, format, f.Name+suffix)
}

func (f Fixture) record(t *testing.T) {
	dir, archive := t.TempDir(), f.path(t, f.Format, ".zip")
	f.Write(t, dir)
	var packed bytes.Buffer
	out := zip.NewWriter(&packed)
	check(t, out.AddFS(os.DirFS(dir)))
	check(t, out.Close())
	check(t, os.MkdirAll(filepath.Dir(archive), 0o755))
	check(t, os.WriteFile(archive, packed.Bytes(), 0o644))
	reading := f.Read(t, unpack(t, archive))
	refuseLocalPaths(t, dir, strings.Join(reading, "\n"))
	writeLines(t, f.path(t, f.Format, ".txt"), reading)
}

func refuseLocalPaths(t *testing.T, dir, reading string) {
	checkText := func(name, text string) {
		for _, local := range []string{os.TempDir(), filepath.Dir(filepath.Dir(Path(t, "")))} {
			if strings.Contains(text, local+string(filepath.Separator)) {
				t.Errorf("%s holds a path of this machine, under %s", name, local)
			}
		}
	}
	checkText("the reading", reading)
	eachFile(t, dir, func(path string) error {
		data, err := os.ReadFile(path)
		checkText(path, string(data))
		return err
	})
}

// unpack makes every file private, as keys must be.
func unpack(t *testing.T, archive string) (dir string) {
	files, err := zip.OpenReader(archive)
	check(t, err)
	defer files.Close()
	dir = t.TempDir()
	check(t, os.CopyFS(dir, files))
	eachFile(t, dir, func(path string) error { return os.Chmod(path, 0o600) })
	return dir
}

func eachFile(t *testing.T, dir string, visit func(path string) error) {
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return visit(path)
	}))
}
