package rest

import (
	"cmp"
	"context"
	"fmt"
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
