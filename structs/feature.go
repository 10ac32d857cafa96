package structs

import (
	"slices"
	"strings"
)

// Feature names something that a node's build can do and an earlier one could not. A node gets only
// work, and messages, whose features it has listed in its Fingerprint.
//
// Each new field of a Template names one, as in `since:"2" feature:"disk"`, or has `feature:"-"` if only the leader reads it.
type Feature string

// noFeature is the tag of a field that asks nothing of a node.
const noFeature = "-"

// The features. A name is stored, and never changes.
const (
	// FeatureExclusiveMounts keeps a second writer out of a directory, whatever the leader believes.
	FeatureExclusiveMounts Feature = "exclusive mounts"
	// FeatureDisk holds a container to its disk setting.
	FeatureDisk Feature = "disk"
	// FeatureSplitAssignments takes a full list in several messages, and a template by its slot.
	FeatureSplitAssignments Feature = "split assignments"
	// FeatureHostPorts sets MUSTER_HOSTPORT_<NAME>.
	FeatureHostPorts Feature = "MUSTER_HOSTPORT"
	// FeatureProcessSettings honours workdir and stop_signal, and a file's mode and full path.
	FeatureProcessSettings Feature = "process settings"
	// FeatureUserNamespaces runs an image as any of its users, none of whom is anybody on the machine.
	FeatureUserNamespaces Feature = "user namespaces"
	// FeaturePrivateNetworks gives a container a network of its own.
	FeaturePrivateNetworks Feature = "private networks"
	// FeatureVolumes keeps volumes, and moves them.
	FeatureVolumes Feature = "volumes"
	// FeatureTasks runs init, sidecar and cleanup tasks.
	FeatureTasks Feature = "tasks"
	// FeatureChecks has the kinds of check beyond plain HTTP and TCP, and restart_after.
	FeatureChecks Feature = "checks"
	// FeatureDebugging has terminals, and copies files.
	FeatureDebugging Feature = "debugging"
	// FeatureInputs gives a container secrets, a token and rendered templates.
	FeatureInputs Feature = "secrets, templates and policies"
	// FeatureMesh runs the proxy, for upstreams and for ports with allow.
	FeatureMesh Feature = "mesh"
	// FeatureFailover leads an upstream to peers.
	FeatureFailover Feature = "failover"
	// FeatureGangs tells a rank where its peers are.
	FeatureGangs Feature = "gangs"
	// FeatureParameters sets a job's parameters.
	FeatureParameters Feature = "parameters"
	// FeatureBackfill lets players join a match that a rollout has marked.
	FeatureBackfill Feature = "backfill_draining"
	// FeatureDeletableChecks asks a draining container whether it may go.
	FeatureDeletableChecks Feature = "deletable checks"
)

// Features lists those of this build.
var Features = []Feature{
	FeatureExclusiveMounts, FeatureDisk, FeatureSplitAssignments, FeatureHostPorts, FeatureProcessSettings, FeatureUserNamespaces, FeaturePrivateNetworks,
	FeatureVolumes, FeatureTasks, FeatureChecks, FeatureDebugging, FeatureInputs, FeatureMesh, FeatureFailover,
	FeatureGangs, FeatureParameters, FeatureBackfill, FeatureDeletableChecks,
}

// features returns what a node needs to honour the settings that are in use.
func (t *Template) features() (needed []Feature) {
	if slices.ContainsFunc(t.Files, File.IsInImage) {
		needed = append(needed, FeatureProcessSettings)
	}
	for field := range NewFields(t) {
		if field.Feature != "" && !slices.Contains(needed, field.Feature) {
			needed = append(needed, field.Feature)
		}
	}
	return needed
}

// NewValue names a value in use that format 1 lacks though it has the setting, or returns "".
func (t *Template) NewValue() string {
	switch {
	case t.UsesHostPorts():
		return "MUSTER_HOSTPORT"
	case slices.ContainsFunc(t.Files, File.IsInImage):
		return "a file with a full path"
	case strings.Contains(t.User, ":"):
		return "a user with a group"
	}
	return ""
}

// Has reports whether the node's build has a feature.
func (fp *Fingerprint) Has(f Feature) bool { return slices.Contains(fp.Features, f) }

func (fp *Fingerprint) lacksFeature(needed []Feature) Refusal {
	for _, f := range needed {
		if !fp.Has(f) {
			return Refusal("running a muster too old for " + string(f) + " (upgrade its agent)")
		}
	}
	return Fits
}
