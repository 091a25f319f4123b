package view_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/view"
)

func asItIs(file string) (string, bool) {
	if file == "" {
		return ".daytwo.yaml", false
	}
	return file, file != "old.yaml"
}

func TestFindings(t *testing.T) {
	both := story{offline: true, files: widget + chrony}
	members := []plan.Member{
		both.member(t, "east"), both.member(t, "west"),
		story{offline: true, base: widget + kernelArg, files: widget}.member(t, "lab"),
		story{files: fileConfig("50-worker-a", "bad", "")}.member(t, "north"),
		{Name: "south", Error: "a/b.yaml:7: a key is set twice"}, {Name: "lost", Error: "no snapshot"},
	}
	var got []string
	for _, f := range view.Findings(members, view.FindingOptions{
		Locate: asItIs, FailOn: []plan.Disruption{plan.Degrade},
	}) {
		got = append(got, fmt.Sprintf("%d %s %s:%d %s", f.Level, f.Rule, f.Path, f.Line,
			f.Message[strings.LastIndex(f.Message, "("):]))
	}
	want := []string{
		"2 not-planned .daytwo.yaml:1 (cluster lost)",
		"2 not-planned a/b.yaml:7 (cluster south)",
		"2 degrade new.yaml:1 (cluster north)",
		"1 unknown new.yaml:1 (clusters east and west)",
		"1 reboot new.yaml:3 (pool worker; clusters east and west)",
		"1 reboot old.yaml:1 (pool worker; cluster lab)",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFingerprintOutlastsMovedLinesAndOtherClusters(t *testing.T) {
	prints := func(members ...plan.Member) map[string]string {
		byRule := map[string]string{}
		for _, f := range view.Findings(members, view.FindingOptions{Locate: asItIs}) {
			byRule[f.Rule] = f.Fingerprint
		}
		return byRule
	}
	first, moved := prints(story{files: widget + chrony}.member(t, "a")), story{files: otherChrony + widget}
	if diff := cmp.Diff(first, prints(moved.member(t, "b"), moved.member(t, "c"))); diff != "" ||
		first["reboot"] == first["unknown"] {
		t.Error(first, diff)
	}
}

func TestAnnotationsKeepTextAsText(t *testing.T) {
	findings := []view.Finding{{Rule: "reboot", Path: "a b,c:d%.yaml", Line: 2, Message: "[a](b) {0} 100%\n::error::"}}
	var commands strings.Builder
	err := view.GitHubCommands(&commands, findings)
	if want := "::notice file=a b%2Cc%3Ad%25.yaml,line=2,title=Nodes reboot::[a](b) {0} 100%25%0A::error::\n"; err !=
		nil || commands.String() != want {
		t.Error(commands.String(), err)
	}
	result := view.SARIF(findings, "1").Runs[0].Results[0]
	if uri := result.Locations[0].PhysicalLocation.ArtifactLocation.URI; uri != "./a%20b,c:d%25.yaml" ||
		!strings.HasPrefix(result.Message.Text, `\[a\](b) {{0}}`) {
		t.Error(uri, result.Message.Text)
	}
}

func TestDeletingUnnamedMachinesIsFoundAsADrain(t *testing.T) {
	p := plan.Plan{MachineSets: []plan.MachineSet{{Name: "a", Source: "set.yaml:1", Delete: 1}}}
	found := view.Findings([]plan.Member{{Plan: &p}},
		view.FindingOptions{Locate: asItIs, FailOn: []plan.Disruption{plan.Drain}})
	if len(found) != 1 || found[0].Level != 2 {
		t.Errorf("want one error, got %+v", found)
	}
}
