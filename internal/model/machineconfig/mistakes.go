package machineconfig

import (
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/advice"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// fatalMistakes maps each warning of package advice that leaves a node unusable to its phrase in the verdict.
var fatalMistakes = map[string]string{
	advice.RejectedFile: "nodes get a file that CRI-O or the kubelet refuses",
	advice.Vital:        "nodes lose a service that they need",
}

// checkContents reports contents that the MCO accepts, but that programs on the node reject or ignore.
func (p *poolPlan) checkContents(group cohort, next *mco.Config) {
	for _, w := range advice.Contents(p.Version, group.from, next, group.Outcome) {
		harm := model.Harm{Code: w.Code, Action: model.Degrade, Phrase: fatalMistakes[w.Code]}
		switch source, config := p.sourceOfConfig(w.Config), p.is.configs[w.Config]; {
		case len(p.origins[w.Config]) == 0 || config == nil:
			// This change did not cause it, and a plan from a snapshot could not see it.
		case mco.IsGenerated(config) && !strings.HasSuffix(w.Config, "-generated-registries"):
			// Generated files are stand-ins. Only registries.conf has real contents to check.
		case harm.Phrase == "":
			p.Warn(w.Code, source, "%s", w.Message)
		case group.Reboot:
			p.failAfterReboot(w.Code, source, w.Message)
		case w.Code == advice.Vital:
			p.Disrupt(harm, source, "%s. A node does not come back from its next reboot", w.Message)
		case len(group.Failures) == 0:
			p.Disrupt(harm, source, "%s. A node that has the file pulls no image", w.Message)
		}
	}
	for _, file := range []string{mco.KubeletConf, generators.SearchRegistries} {
		if writers := next.Origins(mco.Subject{Kind: mco.KindFile, Name: file}); group.Reboot && len(writers) > 0 {
			name := writers[len(writers)-1]
			if fatal, found := p.generated.Fatal[name]; found && len(p.origins[name]) > 0 {
				p.failAfterReboot("WillDegrade", p.originOf(fatal.ID).source, fatal.Message)
			}
		}
	}
}

func (p *poolPlan) failAfterReboot(code, source, reason string) {
	p.WillDegrade = true
	p.fail(code, source, "%s. The first node does not come back from its reboot, and the pool stalls", reason)
}

// checkMasterLimit warns if the master pool would drain several nodes at a time.
func (p *poolPlan) checkMasterLimit(nodes int) {
	if p.Name != mco.Master || p.live == nil {
		return
	}
	if p.Assumed {
		nodes = 3
	}
	if limit := mco.MaxUnavailable(p.pool, nodes); min(limit, nodes) > 1 &&
		(p.Drain || limit != mco.MaxUnavailable(p.live, nodes)) {
		p.Warn("SeveralMasters", p.SourceOf(cluster.MachineConfigPools, p.Name),
			"pool master cordons %d nodes at a time, and their drains then wait on etcd's disruption budget; "+
				"set its maxUnavailable to 1", min(limit, nodes))
	}
}
