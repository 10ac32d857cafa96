package view

import "github.com/muster-cluster/muster/structs"

// Step is one job of a pipeline.
type Step struct {
	Name, Queue string
	State       State
	Revision    int
	// After names what it comes after, within the pipeline or not.
	After                    []string `json:",omitempty"`
	Count, Succeeded, Failed int
	// Note says what it waits for, or how it failed.
	Note string `json:",omitempty"`
}

// Run sums up the jobs that one submission has started.
type Run struct {
	Name, Job, Queue, Submitter string
	// State is pending, running, succeeded, failed or stopped.
	State State
	// Jobs counts those that it is made of, and Succeeded those of them that have.
	Jobs, Succeeded int
	// Key and Parameters are shown only to its submitter, and to those who may change the job.
	Key        string            `json:",omitempty"`
	Parameters map[string]string `json:",omitempty"`
	CreatedAt  structs.Time
	EndedAt    structs.Time `json:",omitempty"`
}
