package sdk

import (
	"maps"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// namespace is the only one that muster has.
const namespace = "default"

// The annotations that show a game what its SDK has no field for.
const (
	claimAnnotation         = "muster/claim"
	drainingAnnotation      = "muster/draining"
	lastAllocatedAnnotation = "agones.dev/last-allocated"
)

func labelsOf(g *structs.GameServer, owners map[string]string) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, g.Labels)
	maps.Copy(labels, owners)
	return labels
}

func annotationsOf(g *structs.GameServer) map[string]string {
	annotations := map[string]string{}
	maps.Copy(annotations, g.Annotations)
	delete(annotations, claimAnnotation)
	delete(annotations, drainingAnnotation)
	if g.Claim != nil {
		annotations[claimAnnotation] = string(g.Claim.State)
	}
	if g.Drain != nil {
		annotations[drainingAnnotation] = g.Drain.Reason
	}
	if g.AllocatedAt != 0 {
		annotations[lastAllocatedAnnotation] = g.AllocatedAt.Std().Format(time.RFC3339Nano)
	}
	return annotations
}

func unixSeconds(t structs.Time) int64 { return t.Std().Unix() }
