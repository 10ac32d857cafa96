package view

import (
	"fmt"
)

// adviseOnRoom says what to set if a rollout can neither place a container nor remove one.
func (s *ApplicationStatus) adviseOnRoom() string {
	if s.Rollout == nil || s.Missing == 0 || s.Outdated == 0 || s.Ready+s.Outdated < s.Live || s.Crashes.RetryAt() != 0 {
		return ""
	}
	_, unavailable := s.Update.Pace(s.Count)
	return fmt.Sprintf("; or, if outdated containers hold the room, set update { unavailable = %d }", unavailable+1)
}
