// Package workload reads the files that describe fleets and jobs, in HCL or its
// JSON form. It is muster's own.
//
// A file holds plain values, and nothing in it is computed. settings.go names
// what may be set; the rules for the values are those of package structs.
package workload

import (
	"errors"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/textfile"
)

// MaxFileBytes bounds a workload file.
const MaxFileBytes = 1 << 20

// File is what one workload file defines.
type File struct {
	// Specs are normalized, and in the order of the file.
	Specs []structs.Spec
}

// Read parses the file at path.
func Read(path string) (*File, error) {
	text, err := textfile.Read(path, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	return parse(&source{name: path, text: text})
}

// Parse reads src as JSON if filename ends in .json or the text starts with '{',
// and otherwise as HCL. An error is of kind structs.Invalid, and shows each
// problem with its line.
func Parse(filename string, src []byte) (*File, error) {
	if len(src) > MaxFileBytes {
		return nil, structs.Errorf(structs.Invalid, "%s: the file is larger than the limit of %d bytes", filename, MaxFileBytes)
	}
	text, err := textfile.Decode(src)
	if err != nil {
		return nil, structs.Errorf(structs.Invalid, "%s: %v", filename, err)
	}
	return parse(&source{name: filename, text: text})
}

func parse(src *source) (*File, error) {
	var file File
	if body := src.body(); body != nil {
		newScope(src).read(body, fileSettings(&file))
	}
	if err := src.err(); err != nil {
		return nil, err
	}
	if len(file.Specs) == 0 {
		return nil, structs.Errorf(structs.Invalid,
			`%s: the file defines nothing; add a block such as job "hello" { command = ["echo", "hello"] }`, src.name)
	}
	return &file, nil
}

func (f *File) addSpec(s *scope, block *hcl.Block) {
	if len(f.Specs) == structs.MaxSpecsPerRequest {
		s.refuse(s.at, "a file holds at most %d fleets and jobs; split it", structs.MaxSpecsPerRequest)
	}
	spec := structs.Spec{Kind: structs.Kind(block.Type), Name: block.Labels[0]}
	// A setting that could not be read would be refused again, as missing.
	if s.read(block.Body, specSettings(&spec)) {
		if refusal, ok := errors.AsType[*structs.FieldError](spec.Normalize()); ok {
			s.refuseField(refusal)
		}
	}
	f.Specs = append(f.Specs, spec)
}
