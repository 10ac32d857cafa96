package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func parseID(text string) (id structs.ApplicationID, _ error) {
	if _, err := fmt.Sscanf(strings.ReplaceAll(text, "_", " ")+"\n", "application %d %d\n", &id.Cluster, &id.Number); err != nil {
		return id, structs.Errorf(structs.Invalid, "%q is not an ID such as application_1700000000000_0007", text)
	}
	return id, nil
}

func (r Request) application(ctx context.Context) (view.ApplicationReport, error) {
	id, err := parseID(r.ID)
	if err != nil {
		return view.ApplicationReport{}, err
	}
	return hadoop.Application(ctx, r.Client, id)
}

// neverListed are the fields that YARN lets a caller leave out.
var neverListed = []string{"resourceRequests", "timeouts", "appNodeLabelExpression", "amNodeLabelExpression", "resourceInfo"}

func (r Request) filters() (_ *pb.GetApplicationsRequest, err error) {
	number := func(name string) *int64 {
		n, bad := strconv.ParseInt(cmp.Or(r.Query.Get(name), "0"), 10, 64)
		if bad != nil || n < 0 {
			err = structs.Errorf(structs.Invalid, "%s is %q; give a whole number from 0 up", name, r.Query.Get(name))
		}
		return &n
	}
	states, badState := enums[pb.YarnApplicationState]("an application's state", pb.YarnApplicationState_value, "", r.values("states", "state")...)
	for _, field := range r.values("deSelects") {
		if !slices.ContainsFunc(neverListed, func(name string) bool { return strings.EqualFold(name, field) }) {
			err = structs.Errorf(structs.Invalid, "deSelects names %q, which is not one of %q", field, neverListed)
		}
	}
	q := &pb.GetApplicationsRequest{
		ApplicationStates: states, Users: r.values("user"), Queues: r.values("queue"), Name: new(r.Query.Get("name")), Limit: number("limit"),
		ApplicationTypes: r.values("applicationTypes"), ApplicationTags: r.values("applicationTags"),
		StartBegin: number("startedTimeBegin"), StartEnd: number("startedTimeEnd"),
		FinishBegin: number("finishedTimeBegin"), FinishEnd: number("finishedTimeEnd"),
	}
	return q, cmp.Or(badState, err)
}

func listApps(ctx context.Context, r Request) (Reply, error) {
	q, badFilter := r.filters()
	finals, badFinal := enums[pb.FinalApplicationStatus]("a final status", pb.FinalApplicationStatus_value, "APP_", r.values("finalStatus")...)
	if err := cmp.Or(badFilter, badFinal); err != nil {
		return Reply{}, err
	}
	limit := q.GetLimit()
	q.Limit = nil // it counts after the last filter
	found, err := hadoop.Applications(ctx, r.Client, q)
	var apps []object
	for _, app := range found {
		if (limit == 0 || int64(len(apps)) < limit) && (finals == nil || slices.Contains(finals, hadoop.ApplicationReport(app).GetFinalApplicationStatus())) {
			apps = append(apps, appOf(app))
		}
	}
	return Reply{body: object{"apps": listed("app", apps)}}, err
}

// listed leaves the key out of an empty list, as YARN does.
func listed(key string, items []object) object {
	if len(items) == 0 {
		return object{}
	}
	return object{key: items}
}

func getApp(ctx context.Context, r Request) (Reply, error) {
	app, err := r.application(ctx)
	return Reply{body: object{"app": appOf(app)}}, err
}

func appOf(app view.ApplicationReport) object {
	report := hadoop.ApplicationReport(app)
	used := report.GetAppResourceUsage().GetUsedResources()
	o := object{
		"id": app.ID.String(), "user": app.User, "name": app.Title, "queue": app.Queue, "priority": app.Priority, "clusterId": app.ID.Cluster,
		"state": stateOf(app), "finalStatus": strings.TrimPrefix(report.GetFinalApplicationStatus().String(), "APP_"),
		"progress": 100 * app.Progress, "diagnostics": app.Diagnostics, "trackingUI": "UNASSIGNED",
		"applicationType": app.Type, "applicationTags": strings.Join(app.Tags, ","), "unmanagedApplication": app.Unmanaged,
		"startedTime": report.GetStartTime(), "finishedTime": report.GetFinishTime(),
		"elapsedTime": cmp.Or(report.GetFinishTime(), time.Now().UnixMilli()) - report.GetStartTime(),
		"allocatedMB": used.GetMemory(), "allocatedVCores": used.GetVirtualCores(), "runningContainers": app.Containers,
	}
	if app.TrackingURL != "" {
		o["trackingUI"], o["trackingUrl"] = "ApplicationMaster", app.TrackingURL
	}
	if app.Master != nil {
		o["amHostHttpAddress"] = hadoop.NodeAddress(app.Master.Address)
	}
	return o
}

func stateOf(app view.ApplicationReport) string {
	return hadoop.ApplicationReport(app).GetYarnApplicationState().String()
}

func getState(ctx context.Context, r Request) (Reply, error) {
	app, err := r.application(ctx)
	return Reply{body: object{"state": stateOf(app)}}, err
}

// putState never needs YARN's 202, since a kill is stored before it is answered.
func putState(ctx context.Context, r Request) (Reply, error) {
	id, badID := parseID(r.ID)
	body, badBody := decode[struct{ State, Diagnostics string }](r)
	if err := cmp.Or(badID, badBody); err != nil {
		return Reply{}, err
	} else if body.State != pb.YarnApplicationState_KILLED.String() {
		return Reply{}, structs.Errorf(structs.Invalid, "the state can be set only to KILLED, not to %q", body.State)
	}
	if _, err := rpc.KillExternal.Call(ctx, r.Client, &wire.Killing{ID: id, Diagnostics: body.Diagnostics}); err != nil {
		return Reply{}, err
	}
	return getState(ctx, r)
}

func listAttempts(ctx context.Context, r Request) (Reply, error) {
	app, err := r.application(ctx)
	attempt := object{"id": app.Attempt.Number, "appAttemptId": app.Attempt.String(), "startTime": hadoop.ApplicationReport(app).GetLaunchTime()}
	if master := app.Master; master != nil {
		node := hadoop.NodeAddress(master.Address)
		attempt["containerId"], attempt["nodeId"], attempt["nodeHttpAddress"] = master.ID.String(), node, node
	}
	return Reply{body: object{"appAttempts": listed("appAttempt", []object{attempt})}}, err
}

// whole is a number, which YARN also takes in quotes.
type whole int64

func (w *whole) UnmarshalJSON(text []byte) error {
	var number json.Number
	if err := json.Unmarshal(text, &number); err != nil || number == "" {
		return err
	}
	n, err := number.Int64()
	*w = whole(n)
	return err
}

// small saturates, so that a huge number is refused rather than wrapped.
func (w whole) small() *int32 { return new(int32(min(max(w, -1<<31), 1<<31-1))) }

// entries is YARN's form of a map.
type entries[V any] struct {
	Entry []struct {
		Key   string
		Value V
	}
}

type submission struct {
	ID          string  `json:"application-id"`
	Name        *string `json:"application-name"`
	Type        *string `json:"application-type"`
	Queue       *string
	Priority    whole
	Resource    struct{ Memory, VCores whole }
	Unmanaged   bool                   `json:"unmanaged-AM"`
	MaxAttempts whole                  `json:"max-app-attempts"`
	Validity    whole                  `json:"attempt-failures-validity-interval"`
	Tags        struct{ Tag []string } `json:"application-tags"`
	Labels      string                 `json:"app-node-label-expression"`
	Master      launchContext          `json:"am-container-spec"`
	// These two are refused if they are set.
	MasterLabels string `json:"am-container-node-label-expression"`
	Reservation  string `json:"reservation-id"`
	// The rest tune what muster does not have. website/spark.md lists them.
	KeepContainers json.RawMessage `json:"keep-containers-across-application-attempts"`
	CancelTokens   json.RawMessage `json:"cancel-tokens-when-complete"`
	LogAggregation json.RawMessage `json:"log-aggregation-context"`
	Blacklisting   json.RawMessage `json:"am-black-listing-requests"`
}

type launchContext struct {
	Commands    struct{ Command string }
	Environment entries[string]
	Resources   entries[localResource] `json:"local-resources"`
	ACLs        entries[string]        `json:"application-acls"`
	Credentials struct{ Tokens, Secrets entries[string] }
	Services    entries[string] `json:"service-data"`
}

type localResource struct {
	Resource, Type string
	Timestamp      whole
	// Size and Visibility tune YARN's cache, and Pattern is for a type that is refused.
	Size                whole
	Visibility, Pattern string
}

func newApp(ctx context.Context, r Request) (Reply, error) {
	issued, err := rpc.NewApplication.Call(ctx, r.Client, &structs.None{})
	return Reply{body: object{"application-id": issued.ID.String(), "maximum-resource-capability": size(issued.Sizes.Max)}}, err
}

func submitApp(ctx context.Context, r Request) (Reply, error) {
	s, badBody := decode[submission](r)
	id, badID := parseID(s.ID)
	master, badMaster := s.Master.convert()
	if err := cmp.Or(badBody, badID, badMaster); err != nil {
		return Reply{}, err
	}
	if s.Reservation != "" {
		return Reply{}, structs.Errorf(structs.Invalid, "muster has no reservations; remove reservation-id")
	}
	err := hadoop.Submit(ctx, r.Client, &pb.ApplicationSubmissionContext{
		ApplicationId: hadoop.ApplicationID(id), ApplicationName: s.Name, ApplicationType: s.Type, ApplicationTags: s.Tags.Tag,
		Queue: s.Queue, Priority: &pb.Priority{Priority: s.Priority.small()}, UnmanagedAm: &s.Unmanaged, MaxAppAttempts: s.MaxAttempts.small(),
		Resource:        &pb.Resource{Memory: new(int64(s.Resource.Memory)), VirtualCores: s.Resource.VCores.small()},
		AmContainerSpec: master, NodeLabelExpression: new(cmp.Or(s.Labels, s.MasterLabels)), AttemptFailuresValidityInterval: new(int64(s.Validity)),
	})
	return Reply{Status: http.StatusAccepted, Location: r.Base + prefix + "/apps/" + id.String()}, err
}

func (l launchContext) convert() (*pb.ContainerLaunchContext, error) {
	if len(l.Credentials.Tokens.Entry)+len(l.Credentials.Secrets.Entry) > 0 {
		return nil, structs.Errorf(structs.Invalid, "muster takes credentials only by Hadoop's own protocol; remove them")
	}
	c := &pb.ContainerLaunchContext{Command: []string{l.Commands.Command}}
	for _, e := range l.Services.Entry {
		c.ServiceData = append(c.ServiceData, &pb.StringBytesMap{Key: &e.Key})
	}
	for _, e := range l.Environment.Entry {
		c.Environment = append(c.Environment, &pb.StringStringMap{Key: &e.Key, Value: &e.Value})
	}
	for _, e := range l.ACLs.Entry {
		access, err := enums[pb.ApplicationAccessType]("VIEW_APP or MODIFY_APP", pb.ApplicationAccessType_value, "APPACCESS_", e.Key)
		if err != nil {
			return nil, err
		}
		c.ApplicationAcls = append(c.ApplicationAcls, &pb.ApplicationACLMap{AccessType: &access[0], Acl: &e.Value})
	}
	for _, e := range l.Resources.Entry {
		resource, err := e.Value.convert()
		if err != nil {
			return nil, structs.Errorf(structs.Invalid, "local resource %q: %v", e.Key, err)
		}
		c.LocalResources = append(c.LocalResources, &pb.StringLocalResourceMap{Key: &e.Key, Value: resource})
	}
	return c, nil
}

func (r localResource) convert() (*pb.LocalResource, error) {
	kind, err := enums[pb.LocalResourceType]("FILE or ARCHIVE", pb.LocalResourceType_value, "", cmp.Or(r.Type, "FILE"))
	if err != nil {
		return nil, err
	}
	from, err := url.Parse(r.Resource)
	if err != nil || from.RawQuery != "" || from.User != nil {
		return nil, structs.Errorf(structs.Invalid, "give a URL with neither a query nor a user")
	}
	port, _ := strconv.Atoi(from.Port()) // without one it is 0
	return &pb.LocalResource{
		Resource: &pb.URL{Scheme: &from.Scheme, Host: new(from.Hostname()), Port: whole(port).small(), File: &from.Path},
		Type:     &kind[0], Timestamp: new(int64(r.Timestamp)),
	}, nil
}
