package wire

import (
	"slices"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// PinTimeout is how long the leader waits for registries, to pin the tags of one request.
const PinTimeout = 25 * time.Second

// Pinner is a request that may have the leader ask a registry. Its caller must then wait that much longer.
type Pinner interface{ Pins() bool }

// Pins reports whether any image has a tag.
func (s *Submission) Pins() bool {
	return slices.ContainsFunc(s.Specs, func(spec structs.Spec) bool {
		// A fleet's images are read for the volumes that they declare, even if they are pinned.
		return slices.ContainsFunc(spec.Template.Programs(), func(t *structs.Template) bool { return t.HasTag() || spec.Kind == structs.Fleet && t.InRegistry() })
	})
}

// Pins reports whether the master's image has a tag.
func (s *ExternalSpec) Pins() bool { return s.Master.Template.HasTag() }

// Pins reports whether the image has a tag.
func (s *Starting) Pins() bool { return s.Launch.Template.HasTag() }
