package structs

import "slices"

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
)

// Features lists those of this build.
var Features = []Feature{FeatureExclusiveMounts, FeatureDisk, FeatureSplitAssignments, FeatureHostPorts}

// features returns what a node needs to honour the settings that are in use.
func (t *Template) features() (needed []Feature) {
	for field := range NewFields(t) {
		if field.Feature != "" && !slices.Contains(needed, field.Feature) {
			needed = append(needed, field.Feature)
		}
	}
	return needed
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
