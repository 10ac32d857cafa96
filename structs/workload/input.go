package workload

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs"
)

const (
	// MaxFileBytes bounds a workload file, a file of values, and what file() reads.
	MaxFileBytes = 1 << 20
	// maxInputBytes bounds the workload files and files of values of one submission.
	maxInputBytes = 8 << 20
)

// Input names what a submission is read from.
type Input struct {
	// Paths are files and directories. "-" stands for Stdin.
	Paths []string
	Stdin io.Reader
	// Of two that set one variable, the later wins.
	Vars []Var
}

// Var is a file of values if it has a File, and otherwise one variable's value.
type Var struct{ File, Name, Value string }

// assignment is a Var that has been read. It has no name if it is a file.
type assignment struct {
	src  *source
	name string
}

// Files returns the workload files of a directory, in the order of their names, or else the path itself.
func Files(path string) ([]string, error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() { // reading it says what is wrong
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		ext := strings.ToLower(filepath.Ext(name))
		// Editors keep their locks and copies under hidden names.
		if (ext == ".hcl" || ext == ".json") && !entry.IsDir() && !isVarFile(name) && !strings.HasPrefix(name, ".") {
			files = append(files, filepath.Join(path, name))
		}
	}
	if err == nil && len(files) == 0 {
		err = structs.Errorf(structs.Invalid, "%s: the directory has no workload file, which is a *.hcl or *.json but not a *.vars.hcl or *.vars.json", path)
	}
	return files, err
}

func isVarFile(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".vars.hcl") || strings.HasSuffix(name, ".vars.json")
}

func (in Input) read() (sources []*source, given []assignment, _ error) {
	r := reader{stdin: in.Stdin}
	seen := map[string]bool{}
	for _, path := range in.Paths {
		files, err := Files(path)
		if err != nil {
			return nil, nil, err
		}
		for _, file := range files {
			if seen[filepath.Clean(file)] {
				continue
			}
			seen[filepath.Clean(file)] = true
			src, err := r.read(file)
			if err != nil {
				return nil, nil, err
			}
			sources = append(sources, src)
		}
	}
	for _, v := range in.Vars {
		if v.File == "" {
			given = append(given, assignment{&source{name: "-var " + v.Name, text: []byte(v.Value), isFlag: true}, v.Name})
			continue
		}
		src, err := r.read(v.File)
		if err != nil {
			return nil, nil, err
		}
		given = append(given, assignment{src: src})
	}
	return sources, given, nil
}

// reader counts what a submission has read.
type reader struct {
	stdin io.Reader
	total int
}

func (r *reader) read(path string) (src *source, err error) {
	src = &source{name: path, dir: filepath.Dir(path)}
	switch {
	case path != "-":
		if src.text, err = textfile.Read(path, MaxFileBytes); err != nil {
			return nil, err
		}
	case r.stdin == nil:
		return nil, structs.Errorf(structs.Invalid, `standard input can be read only once; name a file in place of one "-"`)
	default:
		src.name = "stdin"
		if src.text, err = textfile.ReadFrom(r.stdin, MaxFileBytes); err != nil {
			return nil, structs.Errorf(structs.Invalid, "stdin: %v", err)
		}
		r.stdin = nil
	}
	if r.total += len(src.text); r.total > maxInputBytes {
		return nil, structs.Errorf(structs.Invalid, "%s: the files are together larger than the limit of %d bytes; apply fewer at once", src.name, maxInputBytes)
	}
	return src, nil
}

func decodeSource(name string, raw []byte) (*source, error) {
	text, err := textfile.ReadFrom(bytes.NewReader(raw), MaxFileBytes)
	if err != nil {
		return nil, structs.Errorf(structs.Invalid, "%s: %v", name, err)
	}
	return &source{name: name, text: text}, nil
}
