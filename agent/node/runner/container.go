package runner

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// container is a row of the runner's table. The runner's lock guards it, and is
// held by the callers of all that is in this file.
type container struct {
	keeper.Record
	// conditions holds only what this run of the agent has probed.
	conditions []structs.Condition

	// stopPreparing is set until it has a launch or has ended.
	stopPreparing context.CancelFunc
	// queue and login are from the leader's latest assignment, for its preparation.
	queue string
	login *structs.Login
	// template is kept only for checks that run commands.
	template *structs.Template
	// volumesAtEase is what its volumes without a size took when the node last had room.
	volumesAtEase *structs.Bytes
	// launch is set until a keeper has answered it, and launchSent if it has gone to the keeper since its records were last read.
	launch     *keeper.Launch
	launchSent bool
	// orders are the leader's latest.
	orders structs.Orders

	// forgotten is set while the leader has no record of it, and disowned while it has no live one.
	forgotten, disowned bool
	exitReported        bool
	// assigned is set once the leader has named it in this session, with the version of its game and the paths that it may write.
	assigned       bool
	leadersVersion uint64
	writes         structs.Writes
	// reported is its process as last reported in this session, or nil.
	reported *structs.Process
	pace     pace
	// unfit is set once the node wants it removed, and stopsAlone once it will not wait for the leader to order that.
	unfit      *wire.Unfit
	evictedAt  time.Time
	stopsAlone bool
	// diskUsed is what its own files took when they were last measured, and counted what of its use is in the node's totals.
	diskUsed structs.Bytes
	counted  cgroup.Sample
	// inherited is set on one that an earlier run of the agent began, until it is first counted.
	inherited bool
	// collected is set once its home has been removed.
	collected bool

	// wasReady is the leader's word, which covers the time before this run of the agent.
	wasReady bool
	// stopInputs is set once its inputs are followed, and inputs once it is known how they stand.
	stopInputs func()
	inputs     *structs.InputStatus
	// stopChecks is set once its checks have begun.
	stopChecks context.CancelFunc
	// changed is raised when it, or one of its tasks, starts or ends.
	changed broadcast
}

func (c *container) id() string { return c.Identity.ID }

// unstarted reports whether it is certain that no keeper has begun it.
func (c *container) unstarted() bool { return c.preparing() || c.launch != nil && !c.launchSent }

func (c *container) preparing() bool { return c.stopPreparing != nil }

// hasNews is false until there is a slow preparation, a start or an end to report.
func (c *container) hasNews() bool { return c.Process != structs.Process{} }

// stopping reports whether it has left the catalog for good. A game has not until its keeper takes the order.
func (c *container) stopping() bool {
	return c.Stop != nil || c.orders.Stop != nil && c.Process.GameStatus == nil
}

func (c *container) evicted() bool { return c.unfit != nil && c.unfit.Evicted }

func (c *container) endChecks() {
	if c.stopChecks != nil {
		c.stopChecks()
	}
}

// observe takes in the keeper's record. An end is final.
func (r *Runner) observe(ctx context.Context, c *container, record keeper.Record) {
	if c.Ended() {
		return
	}
	fresh := c.launch != nil || !c.preparing() && c.Process.StartedAt == 0
	if c.preparing() { // an earlier run of the agent got there first
		c.stopPreparing()
		c.stopPreparing = nil
	}
	c.Record, c.launch = record, nil
	r.retainVolumes(c.id(), c.Identity.VolumeDir, c.Volumes)
	r.followInputs(c)
	r.mesh.Use(c.id(), c.Network.InMesh())
	switch {
	case c.Ended() || c.stopping() || c.Process.IsCleaningUp():
		c.endChecks()
	case c.stopChecks == nil && c.Runs():
		r.beginChecks(ctx, c, fresh)
	}
	if !c.Ended() && c.Stop == nil && (c.orders.Stop != nil || c.stopsAlone) {
		r.toKeeper.Add(c.id()) // the keeper has refused it, and its reason may have passed
	}
	r.announce(c)
}

// end is for a container whose end no keeper will report.
func (r *Runner) end(c *container, code int, message string) {
	c.End(code, message)
	if c.preparing() {
		c.stopPreparing()
	}
	c.launch, c.stopPreparing, c.Process.Preparing = nil, nil, ""
	r.announce(c)
}

func (r *Runner) announce(c *container) {
	if c.Ended() {
		if used := c.Process.Consumed; used != nil {
			r.count(c, cgroup.Sample{CPUTime: used.CPUTime})
		}
		c.endChecks()
		r.content.Release(c.id())
		r.releaseVolumes(c)
		r.releaseInputs(c)
		r.mesh.Release(c.id())
	}
	c.changed.raise()
	if delete(r.launching, c.id()); len(r.launching) >= busyLaunches && c.isUneventful() {
		r.toReportSoon.Add(c.id())
	} else {
		r.toReport.Add(c.id())
	}
}

// isUneventful reports whether it is no game, and has not failed.
func (c *container) isUneventful() bool {
	return c.Process.GameStatus == nil && (!c.Ended() || c.Process.Exit.Code == 0)
}

// noteExitReported is called once the leader has the container's end on record, or needs none.
func (r *Runner) noteExitReported(c *container) {
	c.exitReported = true
	r.settled.raise()
	if c.forgotten {
		r.toFree.Add(c.id())
	}
}
