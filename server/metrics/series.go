package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/metric"
	"github.com/muster-cluster/muster/structs"
)

// maxApplications bounds those that have series of their own. Fleets come first, and then the oldest.
const maxApplications = 2000

var (
	containers = metric.Gauge("application_containers",
		"Containers of a fleet or job that are wanted, ready, free to claim, claimed, draining or waiting, and the maximum if it has one.", "queue", "application", "state")
	buffer       = metric.Gauge("application_buffered", "1 for a fleet whose buffer is meant to keep some containers unclaimed.", "queue", "application")
	rollingOut   = metric.Gauge("application_rolling_out", "1 while a fleet has a rollout.", "queue", "application")
	restarts     = metric.Counter("application_restarts_total", "Containers that ended unasked: exited, failed, out_of_memory, unhealthy, evicted, lost or preempted.", "queue", "application", "cause")
	rollouts     = metric.Counter("application_rollouts_total", "Rollouts that were begun, finished, or rolled_back by muster.", "queue", "application", "result")
	claims       = metric.Counter("claims_total", "Claims by any route: granted, none_free, cancelled or failed. One that named no fleet and got none has empty labels.", "queue", "application", "result")
	claimSeconds = prometheus.NewDesc("muster_claim_seconds", "Time that a granted claim took, with its wait.", []string{"queue", "application"}, nil)
	omitted      = metric.Gauge("applications_omitted", "Fleets and jobs beyond the limit of those that have metrics of their own.")

	queueCPU         = metric.Gauge("queue_cpu_cores", "Cores of a queue and those below it: used, guarantee and max.", "queue", "kind")
	queueMemory      = metric.Gauge("queue_memory_bytes", "Memory of a queue and those below it: used, guarantee and max.", "queue", "kind")
	queueCounted     = metric.Gauge("queue_resources", "The same for each counted resource, such as gpu.", "queue", "resource", "kind")
	queueWaiting     = metric.Gauge("queue_waiting_containers", "Containers that wait, in a queue and those below it.", "queue")
	queuePreemptions = metric.Counter("queue_preemptions_total", "Containers of a queue that were preempted.", "queue")

	serverUp   = metric.Gauge("server_up", "1 for a server that gossip shows alive, and 0 for one that has failed.", "node")
	nodeSilent = metric.Gauge("node_silent", "1 for a node that takes work and that the leader has lost touch with, and otherwise 0.", "node")
)

// hasSeries is false for the applications whose names are used once, since each would leave its series behind in Prometheus.
func hasSeries(app *structs.Application) bool {
	return app.External == nil && !app.Transient && app.Run == nil
}

// Series returns the metrics of all work, whoever may see it.
func Series(state *fsm.State, counters *Counters, now structs.Time) []prometheus.Metric {
	apps := slices.DeleteFunc(state.Applications(), func(app *structs.Application) bool { return !hasSeries(app) })
	slices.SortStableFunc(apps, func(a, b *structs.Application) int {
		return cmp.Or(structs.FalseFirst(a.Kind != structs.Fleet, b.Kind != structs.Fleet), cmp.Compare(a.CreateIndex, b.CreateIndex))
	})
	shown := apps[:min(len(apps), maxApplications)]
	out := append(counters.series(&structs.Application{}, true), omitted.Of(float64(len(apps)-len(shown))))
	for _, app := range shown {
		t := state.Template(app.Name, app.Revision)
		out = append(append(out, gaugesOf(state, app, now)...), counters.series(app, app.Buffer != nil || t != nil && t.IsGame())...)
	}
	for _, q := range state.QueueStatuses() {
		for kind, r := range map[string]structs.Resources{"used": q.Used, "guarantee": q.Bounds.Guarantee, "max": q.Bounds.Max} {
			out = append(out, queueCPU.Of(r.CPU.Cores(), q.Name, kind), queueMemory.Of(float64(r.Memory), q.Name, kind))
		}
		for _, c := range q.Counted[:min(len(q.Counted), structs.MaxCountedKinds)] {
			for kind, n := range map[string]int{"used": c.Used, "guarantee": c.Guarantee, "max": c.Max} {
				out = append(out, queueCounted.Of(float64(n), q.Name, c.Name, kind))
			}
		}
		out = append(out, queueWaiting.Of(float64(q.Waiting), q.Name), queuePreemptions.Of(float64(counters.preemptionsIn(q.Name)), q.Name))
	}
	for _, m := range state.Members() {
		if m.Server != nil {
			out = append(out, serverUp.Of(oneIf(m.Status == structs.MemberAlive), m.Name))
		}
	}
	for _, w := range state.Workers() {
		out = append(out, nodeSilent.Of(oneIf(w.SilentSince != 0), w.Node))
	}
	return out
}

func gaugesOf(state *fsm.State, app *structs.Application, now structs.Time) (out []prometheus.Metric) {
	n, free := state.Counts(app.Name), 0
	for _, c := range state.LiveContainers(app.Name) {
		if c.Active() && c.Claim == nil && c.Ready() {
			free++
		}
	}
	byState := map[string]int{"wanted": wanted(app), "ready": n.Ready, "draining": n.Draining, "waiting": app.Missing}
	if app.Kind == structs.Fleet {
		byState["free"], byState["claimed"] = free, n.Claimed
		out = append(out, rollingOut.Of(oneIf(app.Rollout != nil), app.Queue, app.Name))
	}
	if most := app.Maximum(now); most != 0 {
		byState["maximum"] = most
	}
	if app.Buffer != nil {
		b, _, _ := app.Buffer.At(now)
		out = append(out, buffer.Of(oneIf(!app.Stopped && b.KeepsUnclaimed()), app.Queue, app.Name))
	}
	for name, count := range byState {
		out = append(out, containers.Of(float64(count), app.Queue, app.Name, name))
	}
	return out
}

// wanted is how many containers the application would run now, given room.
func wanted(app *structs.Application) int {
	if !app.Unfinished() {
		return 0
	}
	return max(app.Count-app.Progress.Succeeded-app.Progress.Failed, 0)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
