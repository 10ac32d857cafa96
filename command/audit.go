package command

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionCluster,
	command{
		name: "audit", summary: "Show who has changed what, and who was refused", setup: showAudit,
		examples: []string{"muster audit -target web -action delete", "muster audit -user ann -since 24h", "muster audit -f -json -after 1041 > audit.jsonl"},
	},
)

func showAudit(in *invocation) action {
	var filter api.AuditFilter
	in.flags.StringVar(&filter.User, "user", "", "only those of this `user`, or token's accessor")
	in.flags.StringVar(&filter.Action, "action", "", "only those with this `word` in their action, such as delete or secret")
	in.flags.StringVar(&filter.Target, "target", "", "only those about this `name`, or what is below it, such as a fleet's containers")
	in.flags.Func("since", "leave out what is older than a `time`: a duration such as 10m, or as in 2030-01-02T15:04:05Z", func(text string) (err error) {
		filter.Since, err = parseSince(text)
		return err
	})
	after := in.flags.Uint("after", 0, "begin after the record with this `number`")
	last := in.flags.Uint("tail", 0, "begin with the last `number` of them, up to 1000")
	follow, asJSON := in.flags.Bool("f", false, "go on to show each new record"), in.flags.Bool("json", false, "print a line of JSON for each")
	return in.connect(0, 0, func() error {
		filter.After, filter.Last = int(*after), int(*last)
		for q := (api.Query{}); ; filter.Last = 0 {
			var (
				page  []api.AuditRecord
				index uint64
			)
			err := in.follower().Persist(in.ctx, func() (err error) {
				page, index, err = in.client.Audit(in.ctx, filter, q)
				return err
			})
			for i := 0; i < len(page) && err == nil; i++ {
				filter.After, err = page[i].Number, in.printAudit(page[i], *asJSON)
			}
			if q = (api.Query{}); err != nil || len(page) < api.AuditPage && !*follow {
				return err
			} else if len(page) < api.AuditPage {
				q.Index = index
			}
		}
	})
}

func (in *invocation) printAudit(r api.AuditRecord, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(in.stdout).Encode(r)
	}
	line := fmt.Sprintf("%d  %s  %s  %s", r.Number, r.Time.Local().Format(time.DateTime), r.User, r.Action)
	for _, part := range [][2]string{{" %s", strings.Join(r.Targets, ", ")}, {" (%s)", r.Detail}, {"  from %s", r.From}, {"  via %s", r.Via}, {"  %s", r.Result}, {": %s", r.Error}} {
		if part[1] != "" {
			line += fmt.Sprintf(part[0], part[1])
		}
	}
	if r.Count > 1 {
		line += fmt.Sprintf("  (%d times)", r.Count)
	}
	_, err := fmt.Fprintln(in.stdout, oneLine(line))
	return err
}
