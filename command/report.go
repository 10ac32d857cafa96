package command

import (
	"cmp"
	"encoding/csv"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "report", summary: "Show the core, memory and GPU hours that were reserved and used", setup: report,
		examples: []string{"muster report", "muster report -by user -queue ml", "muster report -from 2030-01-01 -to 2030-01-31 -by day,queue -csv > january.csv"},
	},
)

func report(in *invocation) action {
	var q api.ReportQuery
	in.flags.StringVar(&q.From, "from", "", "the first `date`, in UTC, such as 2030-01-02 (default 29 days before the last)")
	in.flags.StringVar(&q.To, "to", "", "the last `date` (default today)")
	by := in.flags.String("by", "queue,user,application", "the `columns` to add up by, among day, queue, user and application")
	in.flags.StringVar(&q.Queue, "queue", "", "only this `queue`, and those below it")
	in.flags.StringVar(&q.User, "user", "", "only this `user`")
	in.flags.StringVar(&q.Application, "application", "", "only this fleet or job, by its `name`")
	asJSON, asCSV := in.jsonFlag(), in.flags.Bool("csv", false, "print CSV")
	return in.connect(0, 0, func() error {
		if *asJSON && *asCSV {
			return in.misused("-json and -csv both choose the form; give one")
		} else if strings.Trim(*by, ", ") == "" {
			return in.misused("-by names no column; give any of day, queue, user and application")
		}
		q.By = strings.Split(strings.ReplaceAll(*by, " ", ""), ",")
		r, err := in.client.Report(in.ctx, q)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, r)
		case *asCSV:
			return in.writeReportCSV(r)
		}
		in.showReport(r)
		return nil
	})
}

// reportCells gives a row's names, made safe by clean, and then its figures.
func reportCells(by []string, row api.UsageRow, clean func(string) string, decimals int) []string {
	names := map[string]string{"day": row.Day, "queue": row.Queue, "user": row.User, "application": row.Application}
	cells := append(structs.Each(by, func(column string) string { return clean(names[column]) }), strconv.Itoa(row.Ended))
	for _, hours := range []float64{row.Reserved.Core, row.Used.Core, row.Reserved.MemoryGiB, row.Used.MemoryGiB, row.Reserved.GPU, row.Used.GPU} {
		cells = append(cells, strconv.FormatFloat(hours, 'f', decimals, 64))
	}
	return cells
}

func (in *invocation) showReport(r api.UsageReport) {
	if len(r.Rows) == 0 {
		in.say("No such container ran from %s to %s (UTC).", r.From, r.To)
		return
	}
	in.say("Hours from %s to %s (UTC)", r.From, r.To)
	headings := structs.Each(r.By, func(column string) string { return strings.ToUpper(column[:1]) + column[1:] })
	t := newTable(in.stdout, append(headings, "Ended", "Cores reserved", "used", "GiB reserved", "used", "GPUs reserved", "used")...)
	defer t.end()
	for _, row := range r.Rows {
		t.row(reportCells(r.By, row, func(name string) string { return cmp.Or(name, "-") }, 3)...)
	}
}

func (in *invocation) writeReportCSV(r api.UsageReport) error {
	records := [][]string{append(slices.Clone(r.By), "containers_ended",
		"core_hours_reserved", "core_hours_used", "gib_hours_reserved", "gib_hours_used", "gpu_hours_reserved", "gpu_hours_used")}
	for _, row := range r.Rows {
		records = append(records, reportCells(r.By, row, spreadsheetText, 6))
	}
	return csv.NewWriter(in.stdout).WriteAll(records)
}

// formulaStart also matches after a semicolon, which is where some spreadsheets split a line.
var formulaStart = regexp.MustCompile(`(^|;)([\s"]*[-+=@])`)

// spreadsheetText keeps a user's name from being run as a formula.
func spreadsheetText(text string) string {
	return formulaStart.ReplaceAllString(oneLine(text), "$1'$2")
}
