package machineconfig

import (
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// Describer shows how two configs from a cluster differ, with the same masking and size limits as a plan.
type Describer struct{ pools *poolsPlan }

// NewDescriber returns a Describer. Its size limits apply to all calls together, so make one per job.
func NewDescriber(showSecrets bool) *Describer {
	var change model.Change
	change.ShowSecrets = showSecrets
	return &Describer{&poolsPlan{forecast: &forecast{Change: change}, own: &ownContents{}}}
}

// Describe returns a diff of one subject, and what a diff cannot show.
func (d *Describer) Describe(subject mco.Subject, prev, next *mco.Config) (details []string, diff string) {
	cause := model.Cause{Subject: subject}
	d.pools.describe(&cause, prev, next)
	for _, detail := range cause.Details {
		// The earlier config need not be the present one.
		details = append(details, strings.Replace(detail, "the present contents", "the old contents", 1))
	}
	return details, cause.Diff
}
