package wire

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
)

// RunRequest starts an independent run of a job, and of its pipeline.
type RunRequest struct {
	Job string `codec:"job" json:"-"`
	// Parameters replace the defaults of the jobs that declare them.
	Parameters map[string]string `codec:"parameters,omitempty" json:",omitempty"`
	// Key gives a repeated request of the same user the same run, for as long as that is on record.
	Key string `codec:"key,omitempty" json:",omitempty"`
	// ID and User are set by the leader.
	ID   string `codec:"id" json:"-"`
	User string `codec:"user,omitempty" json:"-"`
}

// Normalize checks the request.
func (r *RunRequest) Normalize() error {
	return cmp.Or(structs.ValidateName("the job", r.Job), structs.ValidateName("the key", cmp.Or(r.Key, "none")), structs.ValidateParameters(r.Parameters))
}

// Submitted names a run, and the jobs that it is made of.
type Submitted struct {
	Name string `codec:"name"`
	// Repeated is set if the key had started it already.
	Repeated bool      `codec:"repeated,omitempty"`
	Jobs     []Applied `codec:"jobs"`
}
