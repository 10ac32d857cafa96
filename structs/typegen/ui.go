package main

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// uiTypes lists the replies that the web UI reads. A struct that one of them refers to needs no line,
// unless its name is taken. A required field is one that the route never sends as null.
var uiTypes = []typeCopy{
	{from: "structs.Health"},
	{from: "view.Severity"},
	{from: "view.Page", required: "Items Groups"},
	{from: "view.Concern", types: map[string]string{"Subject": `"node" | "service" | "application"`}},
	{from: "http.overviewView", name: "Cluster", required: "Concerns"},
	{from: "http.clusterHealthView", name: "ServerHealth", required: "Servers"},
	{from: "http.serverHealthView", name: "Server"},
	{from: "view.NodeSummary", name: "Node"},
	{from: "structs.Node", name: "CatalogNode"},
	{from: "structs.NodeDrain", required: "Since"},
	{from: "view.DrainStatus", required: "Left"},
	{from: "view.ServiceSummary", name: "Service", required: "Counts"},
	{from: "structs.NodeService", required: "Tags"},
	{from: "http.datedCheckView", name: "Check"},
	{from: "structs.Check", name: "TemplateCheck"},
	{from: "http.instanceView", name: "Instance", required: "Node Service Checks"},
	{from: "http.queueView", name: "Queue"},
	{from: "view.ApplicationStatus", name: "Application", required: "CreatedAt"},
	{from: "structs.Event", required: "Time"},
	{from: "view.PastRevision", name: "Revision", required: "CreatedAt"},
	{from: "view.Result"},
	{from: "view.UsagePoint", required: "Time"},
	{from: "http.containerRowView", name: "Container", required: "Ports CreatedAt"},
	{from: "wire.LogChunk"},
	{from: "wire.LogPiece", required: "At"},
	{from: "view.Peering"},
	{from: "view.Refusals"},
	{from: "view.ServiceCaller"},
	{from: "http.intentionView", name: "Intention"},
	{from: "view.Step"},
	{from: "view.Run", required: "CreatedAt"},
	{from: "view.SecretStatus", required: "UpdatedAt"},
	{from: "structs.AuditRecord", required: "Time"},
	{from: "view.UsageReport", required: "By Rows"},
}

func writeTypeScript(g *generator) ([]byte, error) {
	g.printf("%s// The HTTP API's replies. Times are RFC 3339, or null for never.\n", header)
	for c, d := range g.all {
		g.printf("\n")
		if !d.isStruct() {
			var values []string
			for _, spec := range d.constants.Specs {
				values = append(values, types.ExprString(spec.(*ast.ValueSpec).Values[0]))
			}
			g.printf("export type %s = %s;\n", c.typeName(), strings.Join(values, " | "))
			continue
		}
		name := c.typeName()
		if d.TypeParams != nil {
			name += "<" + d.TypeParams.List[0].Names[0].Name + ">"
		}
		g.printf("export interface %s {\n", name)
		for _, f := range g.fieldsOf(c, d, func(string) bool { return false }) {
			typ := cmp.Or(c.types[f.name], g.tsType(f.pkg, f.typ))
			if f.optional || slices.Contains(strings.Fields(c.required), f.name) {
				typ = strings.TrimSuffix(typ, orNull)
			}
			if f.optional {
				f.name += "?"
			}
			g.printf("  %s: %s;\n", f.name, typ)
		}
		g.printf("}\n")
	}
	return g.out.Bytes(), g.err
}

const orNull = " | null"

// tsScalars has the types whose JSON is not that of their underlying type.
var tsScalars = map[string]string{
	"structs.Time": "string" + orNull, "structs.Duration": "string", "structs.Percent": "string",
	"structs.JSONObject": "Record<string, unknown>" + orNull, "[]byte": "string" + orNull,
}

func (g *generator) tsType(pkg string, expr ast.Expr) string {
	element := func(expr ast.Expr) string { return strings.TrimSuffix(g.tsType(pkg, expr), orNull) }
	name := qualified(pkg, expr)
	if known := cmp.Or(tsScalars[name], g.refer(name)); known != "" {
		return known
	} else if name == "structs.ByName" {
		return "Record<string, " + element(expr.(*ast.IndexExpr).Index) + ">" + orNull
	} else if d := g.declared[name]; d != nil {
		return g.tsType(d.pkg, d.Type)
	}
	switch e := expr.(type) {
	case *ast.StarExpr:
		return element(e.X) + orNull
	case *ast.ArrayType:
		return element(e.Elt) + "[]" + orNull
	case *ast.MapType:
		if key := element(e.Key); key != "string" {
			return "Partial<Record<" + key + ", " + element(e.Value) + ">>" + orNull
		}
		return "Record<string, " + element(e.Value) + ">" + orNull
	}
	switch own := types.ExprString(expr); {
	case own == "bool":
		return "boolean"
	case strings.Contains(own, "int") || strings.HasPrefix(own, "float"):
		return "number"
	default:
		return own
	}
}
