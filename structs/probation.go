package structs

const (
	// DefaultProbation is how long after its rollout a revision may still be found to have failed.
	DefaultProbation = 10 * Minute
	// FailuresOnProbation is how often over half of a revision's containers must each fail.
	FailuresOnProbation = 3
)

// ProbationTime returns the setting, or its default.
func (u *Update) ProbationTime() Duration {
	if u.Probation == nil {
		return DefaultProbation
	}
	return *u.Probation
}

// Probation is how a fleet's program has done since it last changed. It is shared with earlier
// forms of the application's record, so it is replaced and not changed.
type Probation struct {
	// Until is 0 before the first container is placed.
	Until Time `codec:"until,omitempty" json:",omitempty"`
	// From is the latest revision before it that is known to work, or 0.
	From int `codec:"from,omitempty"`
	// FailedOnce counts the indexes that have failed, and Failing those that have FailuresOnProbation times.
	FailedOnce int `codec:"failed_once,omitempty" json:"-"`
	Failing    int `codec:"failing,omitempty" json:"-"`
	// Verdict says why it has failed, and is empty if it has not.
	Verdict string `codec:"verdict,omitempty"`
}

// Failed reports whether there is a verdict. p may be nil.
func (p *Probation) Failed() bool { return p != nil && p.Verdict != "" }

// InDoubt reports whether the revision has failed, or is still being judged and has done worse than the one before. p may be nil.
func (p *Probation) InDoubt(now Time) bool {
	return p.Failed() || p != nil && p.From != 0 && p.FailedOnce > 0 && now < p.Until
}
