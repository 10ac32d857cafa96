package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// AuditTrail is the topic of the audit records.
var AuditTrail = Topic{kindList, "audit"}

// The bounds of the trail, beyond which a class loses its oldest records.
const maxChangeBytes, maxOtherBytes = 8 << 20, 2 << 20

// A kind of record that has one kindShare of a full class loses its own oldest, so that a flood erases little else.
const kindShare = 8

var (
	auditRecords = newTable("audit", func(r *structs.AuditRecord) string { return sortable(r.Number) },
		func(tx *tx, _ *structs.AuditRecord) { tx.touch(AuditTrail) }).from(structs.Format2)

	auditByClass = auditRecords.by(func(r *structs.AuditRecord) string { return join(classKey(r), sortable(r.Number)) })
	auditByKind  = auditRecords.by(func(r *structs.AuditRecord) string { return join(auditKind(r), sortable(r.Number)) })
	auditWeights = newTally(auditRecords, func(r *structs.AuditRecord) (string, number) { return classKey(r), number(r.Weight()) })
	kindWeights  = newTally(auditRecords, func(r *structs.AuditRecord) (string, number) { return auditKind(r), number(r.Weight()) })
)

func classKey(r *structs.AuditRecord) string { return strconv.Itoa(int(r.Class)) }

// auditKind is shared by the records of a caller that repeats itself.
func auditKind(r *structs.AuditRecord) string {
	return fmt.Sprintf("%d %q %q %q", r.Class, r.User, r.Action, r.Result)
}

// RecordAudit adds the records of calls that are no command of their own.
var RecordAudit = newCommand(111, "add to the audit trail", structs.Format2, func(tx *tx, in *[]structs.AuditRecord) (structs.None, error) {
	for _, record := range *in {
		record.Time = tx.now
		appendAudit(tx, record)
	}
	return structs.None{}, nil
})

func appendAudit(tx *tx, record structs.AuditRecord) {
	_, last, _ := auditRecords.rows(tx.State).Max()
	record.Number = max(record.Number, cmp.Or(last, &structs.AuditRecord{}).Number+1)
	record.Abridge()
	auditRecords.put(tx, &record)
	most := number(maxOtherBytes)
	if record.Class == structs.AuditChange {
		most = maxChangeBytes
	}
	for class, kind := classKey(&record), auditKind(&record); auditWeights.get(tx.State, class) > most; {
		oldest := auditByClass.first(tx.State, under(class))
		if kindWeights.get(tx.State, kind) > most/kindShare {
			oldest = auditByKind.first(tx.State, under(kind))
		}
		auditRecords.remove(tx, oldest)
	}
}

// audit records a command in its own entry, so that there is never the one without the other.
func audit[Out any](tx *tx, record structs.AuditRecord, r result[Out]) {
	record.Time = tx.now
	record.SetOutcome(r.err)
	if held, isCondition := any(r.value).(bool); isCondition && !held && r.err == nil {
		record.Result = structs.AuditUnchanged
	} else if outcome, isTxn := any(r.value).(wire.TxnOutcome); isTxn && len(outcome.Errors) > 0 {
		record.Result = structs.AuditUnchanged
	}
	appendAudit(tx, record)
}

// Audit returns a page of records, oldest first.
func (s *State) Audit(q *wire.AuditQuery) (page []*structs.AuditRecord) {
	rows, most := auditRecords.rows(s), min(cmp.Or(q.Last, wire.MaxAuditPage), wire.MaxAuditPage)
	collect := func(_ string, r *structs.AuditRecord) bool {
		if r.Number > q.After && q.Matches(r) {
			page = append(page, r)
		}
		return r.Number > q.After && len(page) < most
	}
	if q.Last == 0 {
		rows.Ascend(sortable(q.After+1), collect)
		return page
	}
	rows.Reverse(collect)
	slices.Reverse(page)
	return page
}

// keepAudit carries the trail over a restore, with its numbers. Another cluster's is added, since that may be all that is left of it.
func keepAudit(tx *tx, present *State, sameCluster bool) {
	type occasion struct {
		at           structs.Time
		user, action string
	}
	brought, known := auditRecords.list(tx.State, ""), map[occasion]bool{}
	for _, record := range brought {
		auditRecords.remove(tx, record)
	}
	for record := range auditRecords.scan(present, "") {
		known[occasion{record.Time, record.User, record.Action}] = true
		appendAudit(tx, *record)
	}
	for _, record := range brought {
		if added := *record; !sameCluster && !known[occasion{record.Time, record.User, record.Action}] {
			added.Number = 0
			appendAudit(tx, added)
		}
	}
}
