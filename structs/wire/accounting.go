package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// AccountColumns are what a report can be by.
var AccountColumns = []string{"day", "queue", "user", "application"}

// AccountQuery selects days of the accounts, and says how to add them up.
type AccountQuery struct {
	// From and To are dates in UTC, and both count. By default they are the last 30 days.
	From, To string
	// By lists some of AccountColumns. By default it has all but the day.
	By []string
	// Queue takes in those below it.
	Queue, User, Application string
}

const defaultReportDays = 30

// Normalize fills in By, and checks it.
func (q *AccountQuery) Normalize() error {
	if len(q.By) == 0 {
		q.By = slices.Clone(AccountColumns[1:])
	}
	for i, column := range q.By {
		if slices.Contains(q.By[:i], column) {
			return structs.Errorf(structs.Invalid, "the report is by %s twice; give each once", column)
		} else if !slices.Contains(AccountColumns, column) {
			return structs.Errorf(structs.Invalid, "a report cannot be by %.40q; give any of %s, each once", column, strings.Join(AccountColumns, ", "))
		}
	}
	return nil
}

// Days returns the first and the last that are asked for.
func (q *AccountQuery) Days(today structs.Day) (from, to structs.Day, err error) {
	if to, err = structs.ParseDay(cmp.Or(q.To, today.String())); err != nil {
		return 0, 0, err
	}
	oldest := today.OldestAccounted()
	switch from, err = structs.ParseDay(cmp.Or(q.From, max(to-defaultReportDays+1, min(oldest, to), 0).String())); {
	case err != nil:
	case from > to:
		err = structs.Errorf(structs.Invalid, "the report would begin on %s, after it ends on %s; swap them", from, to)
	case from < oldest:
		err = structs.Errorf(structs.Invalid, "the accounts are kept for %d days, so they do not go back to %s; begin on %s or later", structs.AccountedDays, from, oldest)
	}
	return from, to, err
}

// Matches reports whether an account passes the filters.
func (q *AccountQuery) Matches(a *structs.Account) bool {
	return (q.Queue == "" || strings.HasPrefix(a.Queue+".", q.Queue+".")) && cmp.Or(q.User, a.User) == a.User && cmp.Or(q.Application, a.Application) == a.Application
}
