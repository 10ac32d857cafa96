// Package workload reads the files that describe queues, fleets and jobs, in HCL or its
// JSON form.
//
// A file holds plain values, and nothing in it is computed. The settings are the fields of
// structs.Spec and structs.QueueSpec, and the rules for their values are in that package too.
package workload

import (
	"errors"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs"
)

// MaxFileBytes bounds a workload file.
const MaxFileBytes = 1 << 20

// File is what one workload file defines.
type File struct {
	// Both are normalized, and in the order of the file.
	Queues []structs.QueueSpec
	Specs  []structs.Spec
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
		if format := recognise(src.text); format != nil {
			return nil, structs.Errorf(structs.Invalid, "%s: this is %s, not a workload file; see %s%s", src.name, format.what, manualURL, format.guide)
		}
		return nil, err
	}
	if len(file.Specs)+len(file.Queues) == 0 {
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
	s.readWhole(block, settingsFor(&spec), spec.Normalize)
	f.Specs = append(f.Specs, spec)
}

func (f *File) addQueue(s *scope, block *hcl.Block) {
	if len(f.Queues) == structs.MaxQueues {
		s.refuse(s.at, "a cluster has at most %d queues", structs.MaxQueues)
	}
	queue := structs.QueueSpec{Name: block.Labels[0]}
	s.readWhole(block, settingsFor(&queue), queue.Normalize)
	f.Queues = append(f.Queues, queue)
}

// readWhole normalizes only what was read well, since a setting that was not would be refused again, as missing.
func (s *scope) readWhole(block *hcl.Block, settings []setting, normalize func() error) {
	if s.read(block.Body, settings) {
		if refusal, ok := errors.AsType[*structs.FieldError](normalize()); ok {
			s.refuseField(refusal)
		}
	}
}
