package claims

import "time"

// wakeFor is how long a claim that was refused still counts as demand. Agones' cannot wait, and would never wake a fleet otherwise.
const wakeFor = 5 * time.Second

// want notes that a request has found nothing, against the first fleet with a buffer in which a new server might do.
func (p *pass) want(r *Request) {
	for _, selector := range r.Selectors {
		if app := p.state.Application(selector.Fleet); p.OnDemand == nil || selector.Allocated || app == nil || app.Buffer == nil {
			continue
		} else if p.now.Before(r.deadline) {
			p.waiting[app.Name]++
		} else {
			p.refused[app.Name] = p.now
		}
		return
	}
}

func (p *pass) publishDemand() {
	for fleet, at := range p.refused {
		if p.now.Sub(at) < wakeFor {
			p.waiting[fleet] = max(p.waiting[fleet], 1)
		} else {
			delete(p.refused, fleet)
		}
	}
	if p.OnDemand != nil {
		p.OnDemand(p.waiting)
	}
}
