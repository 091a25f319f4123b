package disruptionpolicy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	opv1 "github.com/openshift/api/operator/v1"
	"sigs.k8s.io/json"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// Annotation holds a MachineConfig's policy entries, as JSON in the shape of spec.nodeDisruptionPolicy.
const Annotation = "openshift4-nodes.syn.tools/node-disruption-policies"

// Problem is something wrong with one annotation or entry.
type Problem = v1alpha1.NodeDisruptionPolicyProblem

// The values of Problem.Reason.
const (
	InvalidAnnotation = "InvalidAnnotation"
	UnknownField      = "UnknownField"
	NoRole            = "NoRole"
	RestartsOwnUnit   = "RestartsOwnUnit"
	OwnedByOther      = "OwnedByOther"
	OverLimit         = "OverLimit"
	NotComposed       = "NotComposed"
	AssumedComposed   = "AssumedComposed"
)

// source is an entry from the annotation of one MachineConfig.
type source struct {
	Config string `json:"config"`
	// Labels are the config's labels, which identify its pools after it is deleted.
	Labels map[string]string `json:"labels"`
	entry
	// transient is set on an entry that must not outlive its config.
	transient bool
}

// parseAnnotation returns the entries, and an error for each unknown field.
func parseAnnotation(text string) (entries []entry, unknown []error, err error) {
	var parsed struct {
		Files  []opv1.NodeDisruptionPolicySpecFile  `json:"files"`
		Units  []opv1.NodeDisruptionPolicySpecUnit  `json:"units"`
		SSHKey *opv1.NodeDisruptionPolicySpecSSHKey `json:"sshkey"`
	}
	if !bytes.HasPrefix(bytes.TrimSpace([]byte(text)), []byte("{")) {
		return nil, nil, errors.New("it is not a JSON object")
	}
	if unknown, err = json.UnmarshalStrict([]byte(text), &parsed, json.DisallowUnknownFields); err != nil {
		return nil, nil, fmt.Errorf("it is not the JSON of a policy: %w", err)
	}
	for i, file := range parsed.Files {
		if file.Path == "" {
			return nil, nil, fmt.Errorf("files[%d] has no path", i)
		}
		if err := mco.ValidateActions(file.Actions); err != nil {
			return nil, nil, fmt.Errorf("files[%d]: %w", i, err)
		}
	}
	for i, unit := range parsed.Units {
		if err := cmp.Or(mco.ValidateServiceName(string(unit.Name)), mco.ValidateActions(unit.Actions)); err != nil {
			return nil, nil, fmt.Errorf("units[%d]: %w", i, err)
		}
	}
	policy := opv1.NodeDisruptionPolicyConfig{Files: parsed.Files, Units: parsed.Units}
	if parsed.SSHKey != nil {
		if err := mco.ValidateActions(parsed.SSHKey.Actions); err != nil {
			return nil, nil, fmt.Errorf("sshkey: %w", err)
		}
		policy.SSHKey = *parsed.SSHKey
	}
	return entriesOf(policy), unknown, nil
}

// readAnnotations returns the entries of all valid annotations, sorted by config name.
func readAnnotations(configs []mcfgv1.MachineConfig) (sources []source, problems []Problem) {
	var annotated []*mcfgv1.MachineConfig
	for i := range configs {
		if _, ok := configs[i].Annotations[Annotation]; ok {
			annotated = append(annotated, &configs[i])
		}
	}
	slices.SortFunc(annotated, func(a, b *mcfgv1.MachineConfig) int { return cmp.Compare(a.Name, b.Name) })
	for _, config := range annotated {
		own, faults := readAnnotation(config)
		sources, problems = append(sources, own...), append(problems, faults...)
	}
	return sources, problems
}

func readAnnotation(config *mcfgv1.MachineConfig) (sources []source, problems []Problem) {
	report := func(reason, format string, args ...any) {
		problems = append(problems, Problem{Config: config.Name, Reason: reason,
			Message: fmt.Sprintf("the annotation %s of MachineConfig %s ", Annotation, config.Name) +
				fmt.Sprintf(format, args...)})
	}
	if _, ok := config.Labels[mco.RoleLabel]; !ok {
		report(NoRole, "is skipped: the config has no label %s", mco.RoleLabel)
		return nil, problems
	}
	entries, unknown, err := parseAnnotation(config.Annotations[Annotation])
	if err != nil {
		report(InvalidAnnotation, "is skipped: %v", err)
		return nil, problems
	}
	if len(unknown) > 0 {
		report(UnknownField, "has an %v, which is ignored", unknown[0])
	}
	defined := outlineOf(config).definedUnits()
	for _, e := range entries {
		i := slices.IndexFunc(e.Actions, func(a mco.Action) bool { return defined.Has(a.Service) })
		if i >= 0 {
			report(RestartsOwnUnit, "has %s of %s for %s, a unit that the config itself defines. "+
				"That would degrade nodes once the config is deleted, "+
				"so the entry goes with it and the deletion reboots them", e.Actions[i].Type,
				e.Actions[i].Service, e.Name)
		}
		sources = append(sources, source{Config: config.Name, Labels: config.Labels, entry: e, transient: i >= 0})
	}
	return sources, slices.Compact(problems)
}
