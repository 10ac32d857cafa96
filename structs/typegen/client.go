package main

import (
	"cmp"
	"go/ast"
	"go/format"
	"go/types"
)

// clientTypes lists the types of package api that are copies. A struct that one of them refers to needs no line.
// The exceptions keep the client as it was released.
var clientTypes = []typeCopy{
	{from: "view.State"},
	{from: "structs.Phase"},
	{from: "structs.Kind"},
	{from: "structs.Strategy"},
	{from: "structs.TaskKind"},
	{from: "view.VolumeStatus"},
	{from: "view.SecretStatus"},
	{from: "view.SecretValue"},
	{from: "structs.AuditRecord"},
	{from: "structs.IntentionAction"},
	{from: "http.intentionView", name: "Intention", without: "SourceNS DestinationNS SourceType", optional: "CreatedAt UpdatedAt"},
	{from: "http.rootView", name: "Root", without: "SigningKeyID CreateIndex ModifyIndex"},
	{from: "structs.PeeringState"},
	{from: "view.Peering"},
	{from: "structs.Amount"},
	{from: "structs.Policy", optional: "ID"},
	{from: "structs.Role", optional: "ID"},
	{from: "structs.Token", without: "Local", optional: "AccessorID SecretID CreateTime"},
	{from: "structs.Links"},
	{
		from: "view.ApplicationStatus", name: "Application",
		without:  "LostAfter Transient Generation Stopped Force Deleting",
		optional: "EndedAt",
	},
	{from: "wire.Applied"},
	{from: "wire.Expect"},
	{from: "wire.PoolQuery"},
	{from: "view.PoolPlan"},
	{from: "wire.Sizes"},
	{from: "view.Definition"},
	{from: "view.Result"},
	{from: "view.Run"},
	{from: "view.Step"},
	{from: "view.UsageReport"},
	{from: "wire.RunRequest"},
	{from: "wire.Submitted"},
	{from: "structs.Node", without: "Locality PeerName CreateIndex ModifyIndex"},
	{from: "structs.GameSelector", name: "Selector", without: "Fleet"},
	{from: "structs.ListSelector", optional: "Contains"},
	{from: "structs.GameRange", name: "Range"},
	{from: "structs.GamePriority", name: "Priority"},
	{from: "structs.GamePatch", name: "Patch"},
	{from: "structs.GameData"},
	{
		from: "http.containerView", name: "Container",
		without:  "DiskBytes Writes ReadinessGates DeletableGates Master Grant Claim Stop SilentSince WasReady Outcome",
		optional: "Drain EndedAt",
	},
	{from: "structs.Drain", without: "Outcome Provisional Evicted MaxGrace"},
	{from: "structs.KVEntry", name: "Entry"},
	{from: "wire.LogPiece"},
	{from: "wire.Restored"},
	{
		from: "structs.ExternalState", name: "OutsideState",
		without: "ID FailureWindow Viewers Modifiers MasterTimeout LeaseTimeout Host Port",
	},
	{from: "structs.Process", without: "Orphaned Game", optional: "StartedAt Exit"},
	{
		from:     "structs.QueueSpec",
		optional: "Guarantee Max UserMax MasterShare Priority Order MaxApplications MaxRunning ReclaimAfter Stopped",
	},
	{from: "structs.Share", optional: "CPU Memory"},
	{from: "view.QueueStatus", name: "Queue", types: map[string]string{"Bounds": "struct{ Guarantee, Max Resources }"}},
	{from: "view.PastRevision", name: "Revision"},
	{from: "wire.Steered"},
	{from: "view.Preview"},
	{from: "structs.Spec", optional: "Queue Count LostAfter Transient Priority"},
	{from: "structs.Placing"},
	{from: "structs.Batch"},
	{from: "structs.Schedule", optional: "TimeZone Overlap"},
	{from: "structs.Template", optional: "Env Ports Checks ServicePort Tags Meta ShutdownDelay Grace"},
	{from: "structs.Port", optional: "Protocol Static Count"},
	{from: "structs.Check", optional: "Port HTTP Interval Timeout Failures"},
	{from: "structs.Artifact", optional: "Format"},
	{from: "view.Usage"},
	{from: "view.UsagePoint"},
	{
		from:     "structs.Worker",
		without:  "PortRange PublicAddress DiskCapacityBytes Disk Allows OwnUIDs Enforced Unenforced Features NoUserNamespaces NoPrivateNetworks UsedPorts UsedDiskBytes VolumeDiskBytes Writers Listed CreateIndex ModifyIndex",
		optional: "Meta Counted SilentSince",
	},
	{from: "structs.NodeDrain", optional: "Deadline"},
	{from: "view.DrainStatus"},
	{from: "view.Straggler", optional: "HeldSince"},
	{from: "http.claimView", name: "Claim"},
	{from: "http.raftServerView", name: "RaftServer", without: "ProtocolVersion"},
	{from: "http.serverHealthView", name: "ServerHealth"},
	{from: "http.clusterHealthView", name: "ClusterHealth"},
	{from: "wire.ClaimRequest", optional: "Key Wait TTL"},
}

func writeGo(g *generator) ([]byte, error) {
	g.printf("%spackage api\n\nimport \"time\"\n", header)
	for c, d := range g.all {
		g.printf("\n")
		g.comment(d.doc, map[string]string{d.Name.Name: c.typeName()})
		if d.isStruct() {
			g.goStruct(c, d)
			continue
		}
		g.printf("type %s %s\n\n", c.typeName(), g.goType(d.pkg, d.Type))
		if d.constants != nil {
			g.goConstants(c, d.constants)
		}
	}
	if g.err != nil {
		return nil, g.err
	}
	return format.Source(g.out.Bytes())
}

func (g *generator) goConstants(c typeCopy, group *ast.GenDecl) {
	g.comment(group.Doc, nil)
	g.printf("const (\n")
	for _, spec := range group.Specs {
		constant := spec.(*ast.ValueSpec)
		g.comment(constant.Doc, nil)
		g.printf("%s %s = %s\n", constant.Names[0], c.typeName(), types.ExprString(constant.Values[0]))
	}
	g.printf(")\n")
}

// goStruct keeps an embedded struct only if that has a copy of its own.
func (g *generator) goStruct(c typeCopy, d *declaration) {
	g.printf("type %s struct {\n", c.typeName())
	fields := g.fieldsOf(c, d, func(embedded string) bool { return g.listed(embedded) != "" })
	for _, f := range fields {
		g.comment(f.doc, jsonNames(fields))
		typ, tag := c.types[f.name], ""
		if typ == "" {
			typ = g.goType(f.pkg, f.typ)
		}
		if record := g.declared[qualified(f.pkg, f.typ)]; f.optional && (typ == "time.Time" || record != nil && record.isStruct()) {
			tag = "`json:\",omitzero\"`"
		} else if f.optional {
			tag = "`json:\",omitempty\"`"
		}
		g.printf("%s %s %s\n", f.name, typ, tag)
	}
	g.printf("}\n")
}

// goScalars has the types whose JSON is not that of their underlying type.
var goScalars = map[string]string{"structs.Time": "time.Time", "structs.Duration": "Duration", "structs.Percent": "string"}

func (g *generator) goType(pkg string, expr ast.Expr) string {
	switch e := expr.(type) {
	case *ast.StarExpr:
		return "*" + g.goType(pkg, e.X)
	case *ast.ArrayType:
		return "[]" + g.goType(pkg, e.Elt)
	case *ast.MapType:
		return "map[" + g.goType(pkg, e.Key) + "]" + g.goType(pkg, e.Value)
	}
	name := qualified(pkg, expr)
	if name == "structs.ByName" {
		return "map[string]" + g.goType(pkg, expr.(*ast.IndexExpr).Index)
	} else if known := cmp.Or(goScalars[name], g.refer(name)); known != "" {
		return known
	} else if d := g.declared[name]; d != nil {
		return g.goType(d.pkg, d.Type)
	}
	return types.ExprString(expr)
}
