package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/internal/manualtest"
)

// routeNote describes a route. takes and gives are samples of its bodies, or nil.
type routeNote struct {
	does         string
	takes, gives any
}

// ownRoutes must have every route that is neither Consul's nor YARN's.
var ownRoutes = map[string]routeNote{
	"GET /v1/applications":                                      {"Lists the fleets, jobs and other applications", nil, []api.Application{}},
	"PUT /v1/applications":                                      {"Creates or changes queues, fleets and jobs, all or none", api.Workload{}, []api.Applied{}},
	"PUT /v1/applications/plan":                                 {"Says what that would change", api.Workload{}, []api.Preview{}},
	"GET /v1/application/{name}":                                {"Gives one, with its events", nil, api.Application{}},
	"DELETE /v1/application/{name}":                             {"Ends its containers and forgets it; `?force` ends held ones too", nil, nil},
	"GET /v1/application/{name}/spec":                           {"Gives its definition, to those who may change it", nil, api.Definition{}},
	"GET /v1/application/{name}/results":                        {"Gives a job's indexes", nil, []api.Result{}},
	"GET /v1/application/{name}/revisions":                      {"Lists the revisions that are kept", nil, []api.Revision{}},
	"GET /v1/application/{name}/usage":                          {"Asks the nodes what its containers use. It does not block", nil, []api.Usage{}},
	"GET /v1/application/{name}/history":                        {"Gives its [last hour of use](monitoring.md#the-last-hour). It does not block", nil, []api.UsagePoint{}},
	"PUT /v1/application/{name}/scale":                          {"Sets a fleet's size, given `{\"Count\": 3}`, or else those of its buffer or autoscale", api.Sizes{}, nil},
	"PUT /v1/application/{name}/stop":                           {"Ends its containers; `?force` ends held ones too", nil, nil},
	"PUT /v1/application/{name}/restart":                        {"Replaces a fleet's containers, or runs a job again", nil, api.Steered{}},
	"PUT /v1/application/{name}/rollback":                       {"Goes back, to `?revision=` if given", nil, api.Steered{}},
	"PUT /v1/application/{name}/promote":                        {"Rolls on beyond the canaries", nil, api.Steered{}},
	"PUT /v1/application/{name}/pause":                          {"Halts a rollout", nil, api.Steered{}},
	"PUT /v1/application/{name}/resume":                         {"Goes on with it", nil, api.Steered{}},
	"PUT /v1/application/{name}/submit":                         {"Starts a [run](runs.md) of a job and its pipeline", api.RunRequest{}, api.Submitted{}},
	"PUT /v1/application/{name}/retry":                          {"Runs again what has failed in a job's pipeline", nil, api.Steered{}},
	"GET /v1/application/{name}/runs":                           {"Lists a job's runs, oldest first", nil, []api.Run{}},
	"GET /v1/application/{name}/pipeline":                       {"Lists the jobs of its pipeline", nil, []api.Step{}},
	"PUT /v1/workers/plan":                                      {"Says how many [machines](machines.md) a pool lacks, or which it can do without. It changes nothing", api.PoolQuery{}, api.PoolPlan{}},
	"GET /v1/report":                                            {"Adds up the [accounts](accounting.md). It does not block", nil, api.UsageReport{}},
	"GET /v1/containers":                                        {"Lists the containers, or those of `?application=` or on `?node=`", nil, []api.Container{}},
	"GET /v1/container/{id}/logs":                               {"Gives output from the offsets `?stdout=` and `?stderr=`, waiting up to `?wait=` for some", nil, nil},
	"PUT /v1/container/{id}/exec/{session}":                     {"Is one step of `muster exec`; use `api.Client.Exec`", nil, nil},
	"PUT /v1/container/{id}/stop":                               {"Ends one container; `?force` ends it even if it is held", nil, nil},
	"PUT /v1/container/{id}/restart":                            {"Replaces one container where it is, in the same way", nil, nil},
	"GET /v1/volumes":                                           {"Lists the [volumes](volumes.md), or those of `?application=`", nil, []api.VolumeStatus{}},
	"PUT /v1/volume/{name}/{index}/{volume}":                    {"Makes one before its first container, on `?node=` if given", nil, nil},
	"PUT /v1/volume/{name}/{index}/{volume}/transfer/{session}": {"Is one step of an export or import; use `api.Client.ExportVolume` or `ImportVolume`", nil, nil},
	"DELETE /v1/volume/{name...}":                               {"Deletes `db/0/data`, or all of `db/0` or `db`; `?force` if it is in use or its node is silent", nil, []api.VolumeStatus{}},
	"PUT /v1/volume-move/{name...}":                             {"Begins to move those of one index, to `?node=` if given", nil, nil},
	"DELETE /v1/volume-move/{name...}":                          {"Calls that off", nil, nil},
	"GET /v1/application/{name}/revisions/difference":           {"Lists the settings that differ between two, to those who may change it. It does not block", nil, []api.Difference{}},
	"GET /v1/application/{name}/mesh":                           {"Says what keeps it from its upstreams, and which of its connections have lately failed. It does not block", nil, nil},
	"PUT /v1/mesh/rotate":                                       {"Gives the [mesh](mesh.md) a new root; `?drop-old` ends the trust in the others", nil, api.Root{}},
	"GET /v1/secrets":                                           {"Lists the [secrets](secrets.md), without their values", nil, []api.SecretStatus{}},
	"PUT /v1/secrets/unseal":                                    {"Opens restored secrets with another cluster's keys; use `api.Client.UnsealSecrets`", nil, nil},
	"GET /v1/secret/{name...}":                                  {"Gives one, with its value in base64. It does not block", nil, api.SecretValue{}},
	"PUT /v1/secret/{name...}":                                  {"Sets one to the body. With `?version=` it must have that, or if that is empty not exist", nil, api.SecretStatus{}},
	"DELETE /v1/secret/{name...}":                               {"Deletes one; `?force` if an application uses it", nil, nil},
	"GET /v1/audit":                                             {"Gives up to 1000 records of the [audit trail](audit.md), oldest first", nil, []api.AuditRecord{}},
	"PUT /v1/fleet/{name}/claim":                                {"[Claims](claims.md) a ready container, or answers 429", api.ClaimRequest{}, api.Claim{}},
	"DELETE /v1/claim/{id}":                                     {"Ends a claim, and answers whether it still stood", nil, nil},
	"POST /gameserverallocation":                                {"Claims in Agones' terms", nil, nil},
	"GET /v1/queues":                                            {"Lists the queues", nil, []api.Queue{}},
	"DELETE /v1/queue/{name}":                                   {"Deletes an empty queue", nil, nil},
	"GET /v1/workers":                                           {"Lists the nodes that take work", nil, []api.Worker{}},
	"PUT /v1/worker/{node}/drain":                               {"Begins a drain, or sets its `?deadline=`", nil, nil},
	"GET /v1/worker/{node}/drain":                               {"Lists what is left. It does not block", nil, api.DrainStatus{}},
	"DELETE /v1/worker/{node}/drain":                            {"Cancels the drain", nil, nil},
	"PUT /v1/worker/{node}/bar":                                 {"Keeps all work from a node that is drained and empty, or has not joined, so that its machine can be destroyed", nil, nil},
	"DELETE /v1/worker/{node}/bar":                              {"Lifts the bar, and cancels the drain", nil, nil},
	"DELETE /v1/operator/node/{node...}":                        {"Keeps a node out of a keyed cluster; `?free-name` lets another take its name", nil, nil},
	"GET /v1/summary/cluster":                                   {"Counts what the cluster has, and lists what needs attention", nil, nil},
	"GET /v1/summary/nodes":                                     {"Sums up each node", nil, nil},
	"GET /v1/summary/services":                                  {"Sums up each service", nil, nil},
	"GET /v1/summary/queues":                                    {"Lists the queues, with what each has borrowed", nil, nil},
	"GET /v1/summary/instances":                                 {"Gives a page of the instances of `?service=` or `?node=`, by `?show=`, `?search=`, `?offset=` and `?limit=`", nil, nil},
	"GET /v1/summary/containers":                                {"Gives a page of the containers of `?id=`, `?application=` or `?node=`, in the same way", nil, nil},
	"GET /v1/summary/checks/{node...}":                          {"Lists a node's own checks, with when each output was recorded", nil, nil},
	"GET /v1/summary/callers/{service...}":                      {"Lists who has an upstream to a service or was denied by it. It does not block", nil, nil},
	"GET /v1/summary/refusals":                                  {"Says why the token would be refused each of the UI's actions. It does not block", nil, nil},
	"PUT /v1/hadoop/config":                                     {"Makes the files of a `HADOOP_CONF_DIR`", nil, api.HadoopConfig{}},
	"GET /v1/agent/ready":                                       {"Answers 200 if the agent can reach a leader, and else 503", nil, nil},
	"GET /debug/pprof/{profile...}":                             {"Gives Go's profiles", nil, nil},
}

var yarnRoute = regexp.MustCompile(`^\w+ /(ws|cluster)\b`)

func codes(names []string) string { return strings.Join(each(names, manualtest.Code), ", ") }

func withParameters(pattern string) string {
	return strings.TrimSuffix(pattern+"?"+strings.Join(Parameters(pattern), "&"), "?")
}

func TestReferenceIsCurrent(t *testing.T) {
	page := manualtest.New("HTTP reference", "Every agent serves these on port 8500, and with a key over TLS on 8501. All follow "+
		"[Consul's conventions](consul.md#parameters-of-reads):\nbodies are JSON, a read blocks on `?index=`, and a [token](rights.md) goes in "+
		"`Authorization: Bearer` or `X-Consul-Token`.\nDurations are strings such as `\"30s\"`, and times are RFC 3339. Package `api` is the Go client.")
	page.Paragraph("A parameter that is not listed for a route is refused with 400, and so is an unknown field of a body. Every route also takes %s,\n"+
		"and every `GET` %s. Any of Consul's routes also takes these, which have no effect where they are not listed:\n%s.",
		codes(anywhere), codes(onReads), codes(consulTuning))
	page.Paragraph("## muster's own")
	page.Table("Route", "Does", "Parameters", "Takes", "Gives")
	objects, unseen := objectSet{}, maps.Clone(ownRoutes)
	var consul, yarn []string
	for _, pattern := range slices.SortedStableFunc(slices.Values(Patterns()), func(a, b string) int { return strings.Compare(pathOf(a), pathOf(b)) }) {
		switch note, own := ownRoutes[pattern]; {
		case own:
			page.Row(manualtest.Code(pattern), note.does, codes(Parameters(pattern)), objects.link(reflect.TypeOf(note.takes)), objects.link(reflect.TypeOf(note.gives)))
			delete(unseen, pattern)
		case consulRoute.MatchString(pattern):
			consul = append(consul, withParameters(pattern))
		case yarnRoute.MatchString(pattern):
			yarn = append(yarn, withParameters(pattern))
		case pathOf(pattern) != pattern: // one with no method only says that it is absent
			t.Errorf("describe %s in ownRoutes", pattern)
		}
	}
	for pattern := range unseen {
		t.Errorf("ownRoutes has %s, which is no route", pattern)
	}
	page.Paragraph("## Consul's\n\n[Consul compatibility](consul.md#routes) says where these differ.\n\n```text\n%s\n```", strings.Join(consul, "\n"))
	page.Paragraph("## YARN's\n\nSee [Spark and YARN](spark.md).\n\n```text\n%s\n```", strings.Join(yarn, "\n"))
	page.Paragraph("## Objects\n\nA field with no type is a string. One that is empty may be left out.")
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		page.Paragraph("### %s\n\n%s", name, objects[name])
	}
	page.Check(t, "http-reference.md")
}

func pathOf(pattern string) string { return strings.TrimLeft(pattern, "ABCDEFGHIJKLMNOPQRSTUVWXYZ ") }

// objectSet holds the fields of each object that has been linked to.
type objectSet map[string]string

// link names a type as JSON has it, or returns "" for a string.
func (s objectSet) link(t reflect.Type) string {
	switch {
	case t == nil || t.Kind() == reflect.String:
		return ""
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case t == reflect.TypeFor[api.Duration]():
		return "duration"
	case t == reflect.TypeFor[[]byte]():
		return "base64"
	case t == reflect.TypeFor[json.RawMessage]():
		return "JSON"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.link(t.Elem())
	case reflect.Slice:
		return "list of " + cmp.Or(s.link(t.Elem()), "string")
	case reflect.Map:
		return "map of " + cmp.Or(s.link(t.Elem()), "string")
	case reflect.Bool:
		return "boolean"
	case reflect.Struct:
		if t.Name() == "" {
			return "{" + s.fields(t) + "}"
		}
		if _, known := s[t.Name()]; !known {
			s[t.Name()] = "" // it may hold itself
			s[t.Name()] = s.fields(t)
		}
		return fmt.Sprintf("[%s](#%s)", t.Name(), manualtest.Anchor(t.Name()))
	}
	return "number"
}

func (s objectSet) fields(t reflect.Type) string {
	var fields []string
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && !f.Anonymous && name != "-" {
			fields = append(fields, strings.TrimSpace(manualtest.Code(cmp.Or(name, f.Name))+" "+s.link(f.Type)))
		}
	}
	return strings.Join(fields, ", ")
}
