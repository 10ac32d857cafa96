//go:build !linux

package cgroup

import (
	"errors"

	"github.com/muster-cluster/muster/structs"
)

// Find returns a parent that can do nothing.
func Find() Parent { return Parent{Trouble: "only Linux has cgroups"} }

// Sample fails, since there is nothing to read.
func (Group) Sample() (Sample, error) { return Sample{}, errors.ErrUnsupported }

// Consumed is nothing.
func (Group) Consumed() structs.Consumption { return structs.Consumption{} }

// HasProcesses is false.
func (Group) HasProcesses() bool { return false }
