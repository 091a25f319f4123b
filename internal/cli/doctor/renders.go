package doctor

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model/machineconfig"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const fixRender = "see that the Machine Config Operator runs: oc get clusteroperator machine-config. If it does, " +
	"daytwo's model is at fault: " +
	"report a bug with this output. Until then, plans list changes to this pool as unknown"

func (e *checker) renders(context.Context) []Finding {
	if lack := e.findingIfUnread(cluster.MachineConfigPools, cluster.MachineConfigs); lack != nil {
		return lack
	}
	var findings []Finding
	custom := 0
	for _, c := range machineconfig.CompareRenders(e.state, e.readAt) {
		name := "pool " + c.Pool
		if mco.IsCustom(c.Pool) && !e.ShowNames {
			custom++
			name = fmt.Sprint("custom pool ", custom)
		}
		switch {
		case c.Agreement == mco.Agrees:
			findings = append(findings, ok("%s: daytwo's render of %s equals the cluster's, with %s and %s", name,
				safetext.Count(len(c.Own.Sources), "MachineConfig"),
				safetext.Count(len(c.Own.Ignition.Storage.Files), "file"),
				safetext.Count(len(c.Own.Ignition.Systemd.Units), "unit")))
		case c.Agreement == mco.Undecided:
			findings = append(findings,
				notChecked("%s: %s", name, c.Reason).
					remedy("try again in two minutes; if it lasts, daytwo status says why"))
		case c.Err != nil:
			reason := "--show-names gives the reason"
			if e.ShowNames {
				reason = mask.Report(c.Err.Error())
			}
			findings = append(findings,
				problem("%s: daytwo refuses a config that the cluster accepts", name).with([]string{reason}).
					remedy(fixRender))
		default:
			var details []string
			for _, change := range c.Changes {
				details = append(details, e.describeChange(c, change))
			}
			findings = append(findings,
				problem("%s: daytwo's render differs from the cluster's", name).with(details).remedy(fixRender))
		}
	}
	return findings
}

// describeChange names what differs, and never a value.
func (e *checker) describeChange(c mco.Comparison, change mco.Change) string {
	subject := change.Name
	if change.Kind != mco.KindFile && change.Kind != mco.KindUnit {
		return subject + " differs"
	}
	if subject = string(change.Kind) + " " + subject; !e.ShowNames &&
		!slices.ContainsFunc(c.Own.Origins(change.Subject), e.isTemplate) {
		subject = "a " + string(change.Kind)
	}
	var fields []string
	switch {
	case change.Op == mco.Added:
		return subject + " is only in daytwo's"
	case change.Op == mco.Removed:
		return subject + " is only in the cluster's"
	case change.Kind == mco.KindFile:
		fields = differingFields("", reflect.ValueOf(*c.Own.File(change.Name)),
			reflect.ValueOf(*c.Target.File(change.Name)))
	default:
		fields = differingFields("", reflect.ValueOf(*c.Own.Unit(change.Name)),
			reflect.ValueOf(*c.Target.Unit(change.Name)))
	}
	return fmt.Sprintf("%s, set by %s, differs in %s", subject,
		safetext.Count(len(c.Own.Origins(change.Subject)), "MachineConfig"), strings.Join(fields, ", "))
}

// isTemplate reports whether a config is one that comes with the release, so that its paths are the same everywhere.
func (e *checker) isTemplate(name string) bool {
	return mco.IsGenerated(object.ByName(e.state.MachineConfigs)[name]) &&
		(strings.HasPrefix(name, "00-") || strings.HasPrefix(name, "01-"))
}

// differingFields returns the paths, as in Ignition's JSON, at which two structs of one type differ.
func differingFields(path string, a, b reflect.Value) (paths []string) {
	if a.Kind() != reflect.Struct {
		if reflect.DeepEqual(a.Interface(), b.Interface()) {
			return nil
		}
		return []string{path}
	}
	for i := range a.NumField() {
		name, _, _ := strings.Cut(a.Type().Field(i).Tag.Get("json"), ",")
		paths = append(paths, differingFields(strings.Trim(path+"."+name, "."), a.Field(i), b.Field(i))...)
	}
	return paths
}
