package fsm

import (
	"cmp"
	"iter"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var (
	accounts = newTable("accounts", func(a *structs.Account) string { return join(sortable(a.Day), a.Queue, a.User, a.Application) }, nil).from(structs.Format2)

	accountsPerDay = newTally(accounts, func(a *structs.Account) (string, number) { return sortable(a.Day), 1 })
)

// bookEnd adds a container that has just ended to the accounts.
func bookEnd(tx *tx, c *structs.Container) {
	if tx.Format() < structs.Format2 {
		return
	}
	days := c.Accounts(tx.Application(c.Application), c.EndedAt)
	if c.AccountedUntil == 0 { // or it has been counted
		days[len(days)-1].Ended = 1
	}
	for _, day := range days {
		book(tx, day)
	}
}

// book keeps a day's totals right, and gives up their detail as the day fills.
func book(tx *tx, a structs.Account) {
	taken := int(accountsPerDay.get(tx.State, sortable(a.Day)))
	for i, name := range []*string{&a.Application, &a.User, &a.Queue} {
		if taken >= (i+1)*structs.MaxAccountsPerDay && accounts.get(tx.State, accounts.key(&a)) == nil {
			*name = structs.AccountOfOthers
		}
	}
	if before := accounts.get(tx.State, accounts.key(&a)); before != nil {
		a.Ended, a.Reserved, a.Used = a.Ended+before.Ended, a.Reserved.Plus(before.Reserved), a.Used.Plus(before.Used)
	}
	accounts.put(tx, &a)
}

func (s *State) expiredAccounts(now structs.Time) iter.Seq[reaping] {
	return func(yield func(reaping) bool) {
		for a := range accounts.scan(s, "") {
			if a.Day >= structs.DayOf(now).OldestAccounted() || !yield(func(tx *tx) { accounts.remove(tx, a) }) {
				return
			}
		}
	}
}

// keepAccounts ends a restore, in which containers end that the present accounts have already. It adds what is left of another cluster's.
func keepAccounts(tx *tx, present *State, foreign []*structs.Account) {
	kept := present.fork()
	for _, slot := range []int{accounts.slot, accountsPerDay.sums.slot} {
		tx.trees[slot] = kept.trees[slot]
	}
	for _, a := range foreign {
		// A second restore of the same snapshot must not count it twice.
		if accounts.get(tx.State, accounts.key(a)) == nil {
			book(tx, *a)
		}
	}
}

// Report adds up the accounts of the queues that may be seen, with what live containers have had so far.
// running has what their nodes have measured of those, by ID.
func (s *State) Report(q *wire.AccountQuery, now structs.Time, running map[string]structs.Consumption, sees func(queue string) bool) (view.UsageReport, error) {
	from, to, err := q.Days(structs.DayOf(now))
	if err != nil {
		return view.UsageReport{}, err
	} else if s.Format() < structs.Format2 {
		return view.UsageReport{}, structs.Errorf(structs.Conflict, "the accounts need format version 2, and the cluster is at %d; upgrade every server first", s.Format())
	}
	rows := map[view.UsageRow]*view.UsageRow{}
	add := func(a *structs.Account) {
		if a.Day < from || a.Day > to || !q.Matches(a) || !sees(a.Queue) {
			return
		}
		key := rowOf(a, q.By)
		row := cmp.Or(rows[key], new(key))
		row.Ended, row.Reserved, row.Used, rows[key] = row.Ended+a.Ended, row.Reserved.Plus(a.Reserved), row.Used.Plus(a.Used), row
	}
	accounts.rows(s).Ascend(sortable(from), func(_ string, a *structs.Account) bool {
		add(a)
		return a.Day <= to
	})
	for c := range containers.scan(s, "") {
		if c.Ended() {
			continue
		}
		if used, measured := running[c.ID]; measured {
			c = new(*c)
			used.Elapsed, c.Process.Consumed = now.Sub(cmp.Or(c.RunningSince, now)), &used
		}
		for _, a := range c.Accounts(s.Application(c.Application), now) {
			add(&a)
		}
	}
	if len(rows) == 0 {
		if err := s.checkFilters(q, sees); err != nil {
			return view.UsageReport{}, err
		}
	}
	report := view.UsageReport{From: from.String(), To: to.String(), By: q.By}
	for _, row := range rows {
		report.Rows = append(report.Rows, *row)
	}
	slices.SortFunc(report.Rows, func(a, b view.UsageRow) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.User, b.User), cmp.Compare(a.Application, b.Application))
	})
	return report, nil
}

// checkFilters is for a report with no rows, since the accounts of a deleted queue stay.
func (s *State) checkFilters(q *wire.AccountQuery, sees func(queue string) bool) error {
	if q.Queue != "" && sees(q.Queue) && s.Queue(q.Queue) == nil {
		names := structs.Each(s.Queues(), func(q *structs.Queue) string { return q.Name })
		return view.NoSuchQueue(structs.NotFound, q.Queue, slices.DeleteFunc(names, func(name string) bool { return !sees(name) }))
	}
	if app := s.Application(q.Application); app != nil && app.Run != nil && sees(app.Queue) {
		return structs.Errorf(structs.Invalid, "%q is a run, and counts under its job; ask for application %q", app.Name, app.Run.Job)
	}
	return nil
}

func rowOf(a *structs.Account, by []string) (row view.UsageRow) {
	for _, column := range by {
		switch column {
		case "day":
			row.Day = a.Day.String()
		case "queue":
			row.Queue = a.Queue
		case "user":
			row.User = a.User
		default:
			row.Application = a.Application
		}
	}
	return row
}
