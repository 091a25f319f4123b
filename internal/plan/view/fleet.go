package view

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// FleetText writes the fleet's plans for a terminal. The verdict comes first, then a line for each group.
func FleetText(w io.Writer, f plan.Fleet, options TextOptions) error {
	out, d := &textPage{color: options.Color}, options.detail()
	out.line(bold, "", f.Verdict)
	// Name the clusters that reboot near the top, even if their groups come further down.
	const groupsInSight = 4
	if slices.ContainsFunc(f.Groups[min(len(f.Groups), groupsInSight):], func(g plan.Group) bool {
		return reboots(g.Members[0])
	}) {
		out.line(plain, "  ", "Nodes reboot on "+safetext.List(names(f.Clusters, reboots), 4*model.MaxListed))
	}
	for _, group := range f.Groups {
		out.item(safetext.List(group.Clusters, max(d.notes, 2*model.MaxListed)) + ": " + group.Verdict)
	}
	for _, group := range f.Groups {
		if told := withoutQuiet(group.Members); len(told) > 0 {
			out.title(nameOf(told) + ": " + group.Verdict)
			layOutGroup(told, out, d)
		}
	}
	if list := snapshots(f.Clusters); len(list) > 0 {
		out.heading("Snapshots")
		out.item(safetext.List(list, d.notes))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func reboots(m plan.Member) bool {
	return m.Plan != nil && slices.Contains(m.Plan.Disruptions(), plan.Reboot)
}

func names(members []plan.Member, wanted func(plan.Member) bool) []string {
	var names []string
	for _, m := range members {
		if wanted(m) {
			names = append(names, m.Name)
		}
	}
	return names
}

// withoutQuiet returns the members whose plan failed or is not quiet.
func withoutQuiet(members []plan.Member) []plan.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m plan.Member) bool { return m.Plan != nil && m.Plan.Quiet() })
}

func nameOf(members []plan.Member) string {
	if n := len(members) - 1; n > 0 {
		return members[0].Name + " (and " + safetext.Count(n, "more cluster") + ")"
	}
	return members[0].Name
}

// layOutGroup shows the first member's plan in full. Equal verdicts can hide different causes and warnings, so it then
// lists those that only the other members have.
func layOutGroup(members []plan.Member, out page, d detail) {
	if members[0].Plan != nil {
		layOutPlan(*members[0].Plan, out, d)
		section(out, "Only on the other clusters", differences(members), d.notes)
		return
	}
	for _, member := range limited(members, d.notes) {
		lines := safetext.FirstLines(safetext.Lines(member.Error), min(d.notes, 10))
		out.item(strings.TrimPrefix(member.Name+": ", ": ")+lines[0], lines[1:]...)
	}
}

func snapshots(members []plan.Member) []string {
	var list []string
	for _, m := range members {
		if m.Plan != nil && m.Plan.Cluster.SnapshotAge != "" {
			list = append(list, fmt.Sprintf("%s (%s, %s old)", m.Name, m.Plan.Cluster.Name, m.Plan.Cluster.SnapshotAge))
		}
	}
	return list
}

// differences returns the remarks that the group's first cluster lacks, each with the clusters that have it.
func differences(members []plan.Member) []string {
	shown := map[string]bool{}
	for _, remark := range remarks(*members[0].Plan) {
		shown[remark] = true
	}
	var order []string
	clusters := map[string][]string{}
	for _, member := range members[1:] {
		for _, remark := range remarks(*member.Plan) {
			if shown[remark] {
				continue
			}
			if clusters[remark] == nil {
				order = append(order, remark)
			}
			clusters[remark] = append(clusters[remark], member.Name)
		}
	}
	for i, remark := range order {
		order[i] = safetext.List(clusters[remark], model.MaxListed) + ": " + remark
	}
	return order
}

func remarks(p plan.Plan) []string {
	var lines []string
	for _, note := range slices.Concat(p.Warnings, p.Unknown) {
		lines = append(lines, note.String())
	}
	for _, pool := range p.Pools {
		for _, cause := range pool.Causes {
			lines = append(lines, "pool "+pool.Name+": "+causeLine(cause))
		}
	}
	if p.Pending != nil {
		for _, line := range remarks(onlyPending(p)) {
			lines = append(lines, p.Pending.Condition+": "+line)
		}
	}
	return lines
}
