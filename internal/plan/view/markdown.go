package view

import (
	"fmt"
	"html"
	"regexp"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

type markdownPage struct {
	strings.Builder
	inList bool
	// unbounded is for a page that is not a comment, and need not fit into one.
	unbounded bool
}

func (m *markdownPage) block(text string) {
	if m.Len() > 0 {
		m.WriteString("\n")
	}
	m.WriteString(text + "\n")
	m.inList = false
}

// full reports whether the page is already too long for a comment, so that further writing can be skipped.
func (m *markdownPage) full() bool { return !m.unbounded && m.Len() > MaxCommentBytes }

func (m *markdownPage) line(marker, text string) {
	if !m.full() {
		m.block(marker + inline(text))
	}
}

func (m *markdownPage) title(text string)     { m.line("### ", text) }
func (m *markdownPage) heading(text string)   { m.line("#### ", text) }
func (m *markdownPage) paragraph(text string) { m.line("", text) }

// fold writes a collapsed <details> section. The name goes in <code>, where forges create no links or mentions.
func (m *markdownPage) fold(name string, write func()) {
	if m.full() {
		return
	}
	summary := "Details"
	if name != "" {
		summary += " for <code>" + html.EscapeString(safetext.Line(safetext.Truncate(name, longestCell))) + "</code>"
	}
	m.block("<details><summary>" + summary + "</summary>")
	write()
	m.block("</details>")
}

const longestCell = 300

func (m *markdownPage) row(cells ...string) {
	for _, cell := range cells {
		// Forges differ on how a bar is escaped in code within a table. The details have the exact text.
		m.WriteString("| " + inline(strings.ReplaceAll(safetext.Truncate(cell, longestCell), "|", "¦")) + " ")
	}
	m.WriteString("|\n")
}

func (m *markdownPage) item(text string, more ...string) {
	if m.full() {
		return
	}
	if !m.inList {
		m.WriteString("\n")
	}
	m.inList = true
	m.WriteString("- " + inline(text) + "\n")
	for _, line := range more {
		m.WriteString("  - " + inline(line) + "\n")
	}
}

func (m *markdownPage) code(language, text string) {
	text = safetext.Block(strings.TrimSuffix(text, "\n"))
	fence := fenceFor(text, 3)
	m.block(fence + language + "\n" + text + "\n" + fence)
}

func (m *markdownPage) diff(cause plan.Cause, limit int) {
	if m.full() {
		return
	}
	if cause.OwnDiff != cause.Diff {
		m.WriteString("  - contents that came from the cluster are not shown\n")
	}
	if cause.OwnDiff != "" {
		m.code("diff", strings.Join(safetext.FirstLines(safetext.Lines(cause.OwnDiff), limit), "\n"))
	}
}

func (m *markdownPage) drainReason(update plan.Update) string { return update.OwnDrainReason }

func (m *markdownPage) waves(waves [][]string, limit int) {
	if m.full() {
		return
	}
	m.code("mermaid", chart(waves))
	m.block("<details><summary>Rollout order</summary>\n")
	for i, wave := range limited(waves, limit) {
		fmt.Fprintf(m, "%d. %s\n", i+1, inline(safetext.List(wave, limit)))
	}
	if rest := laterWaves(waves, limit); rest != "" {
		m.paragraph("… and " + rest)
	}
	m.block("</details>")
}

// notInName matches characters that no node name contains, and that Mermaid might read as syntax.
var notInName = regexp.MustCompile(`[^A-Za-z0-9.-]`)

// chart draws as many waves as stay legible across a comment.
func chart(waves [][]string) string {
	const columns, rows = 4, 5
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	box := func(i int, lines ...string) {
		if i > 0 {
			fmt.Fprintf(&b, "  w%d --> ", i)
		} else {
			b.WriteString("  ")
		}
		fmt.Fprintf(&b, "w%d[\"%s\"]\n", i+1, strings.Join(lines, "<br>"))
	}
	for i, wave := range limited(waves, columns) {
		lines := []string{fmt.Sprint("Wave ", i+1)}
		for _, node := range limited(wave, rows) {
			lines = append(lines, notInName.ReplaceAllString(node, "?"))
		}
		if n := len(wave) - rows; n > 0 {
			lines = append(lines, fmt.Sprintf("and %d more", n))
		}
		box(i, lines...)
	}
	if rest := laterWaves(waves, columns); rest != "" {
		box(columns, rest)
	}
	return b.String()
}

var (
	// markupWord matches a word that Markdown, or a forge's links, mentions, emoji and quick actions, could act on. It
	// also matches paths, which look better as code.
	markupWord = regexp.MustCompile("[\\\\`*_\\[\\]{}<>&|~$@#!%^/]|:.*:|(?i)^www\\.|^[-+=]")
	// punctuated splits a word from the sentence's punctuation around it.
	punctuated = regexp.MustCompile(`^(\(?)(.*?)([).,;:]*)$`)
	backticks  = regexp.MustCompile("`+")
)

// inline escapes text for Markdown by formatting each markupWord as code.
func inline(text string) string {
	const longest = 2000
	words := strings.Fields(safetext.Line(safetext.Truncate(text, longest)))
	for i, word := range words {
		if !markupWord.MatchString(word) {
			continue
		}
		parts := punctuated.FindStringSubmatch(word)
		if parts[2] == "" {
			continue
		}
		fence, pad := fenceFor(word, 1), ""
		if len(fence) > 1 {
			pad = " "
		}
		words[i] = parts[1] + fence + pad + parts[2] + pad + fence + parts[3]
	}
	return strings.Join(words, " ")
}

// fenceFor returns a run of backticks that is longer than any in the text.
func fenceFor(text string, shortest int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		shortest = max(shortest, len(run)+1)
	}
	return strings.Repeat("`", shortest)
}
