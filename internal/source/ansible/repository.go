package ansible

import (
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
	"github.com/daytwo-dev/daytwo/internal/source/git"
)

// repository finds, reads and parses the files of the checkout.
type repository struct {
	*evaluation
	tree jinja.Tree
	// documents holds the files that have been read and are not templates.
	documents map[fileKey][]jinja.Value
}

type fileKey struct {
	name       string
	forKubectl bool
}

// stat returns a path's name in the checkout and its FileInfo, which is nil if the path does not exist.
func (r *repository) stat(pos jinja.Pos, name string) (string, fs.FileInfo) {
	cleaned, err := r.tree.Clean(name)
	if !r.okAt(pos, err) {
		return "", nil
	}
	info, err := r.tree.Stat(cleaned)
	r.okAt(pos, err)
	return cleaned, info
}

// filesBelow returns the matching files below dir, sorted by directory and then by name.
func (r *repository) filesBelow(dir string, matching *regexp.Regexp) (files []string) {
	r.ok(fs.WalkDir(r.tree.FS, dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.IsDir() && matching.MatchString(entry.Name()):
			files = append(files, name)
		case entry.Type() == fs.ModeSymlink && !strings.HasPrefix(entry.Name(), "."):
			// Report a link that cannot be followed: if it is a directory of variables, defaults would silently apply.
			_, err := r.tree.Stat(name)
			if _, isGap := errors.AsType[*git.MissingFilesError](err); isGap {
				r.okAt(jinja.Pos{File: dir}, err)
			} else if err != nil {
				r.warnf(jinja.Pos{File: dir}, "%s leads out of the repository, and is not read", name)
			}
		}
		return r.env.ChargeBytes(visitBytes, jinja.Pos{File: dir})
	}))
	slices.SortStableFunc(files, func(a, b string) int {
		return strings.Compare(a[:max(0, strings.LastIndex(a, "/"))], b[:max(0, strings.LastIndex(b, "/"))])
	})
	return files
}

// find returns the name in the checkout of the file that an entry names.
func (r *repository) find(entry field, dirs []string) string {
	name := entry.text()
	if strings.Contains(name, "\n") {
		// Such a text is usually an object with a mistake in its indentation, and may hold a secret.
		entry.failf("has a text of several lines where a file name or a mapping belongs")
	}
	if r.charge(entry.pos, len(dirs)*visitBytes); r.err != nil {
		return ""
	}
	found, err := r.tree.Find(name, dirs...)
	if r.okAt(entry.pos, err) && found == "" {
		shown := make([]string, len(dirs))
		for i, dir := range dirs {
			shown[i], _ = r.tree.Clean(dir)
		}
		entry.failf("names the file %q, which is in none of the directories %q of the repository", name, shown)
	}
	return found
}

func (r *repository) text(pos jinja.Pos, name string) string {
	if r.err != nil {
		return ""
	}
	text, err := r.tree.Text(name)
	r.okAt(pos, err)
	r.charge(pos, len(text))
	return text
}

// documentsOf parses a file that is not rendered, once however many projects use it.
func (r *repository) documentsOf(key fileKey, text func() string) []jinja.Value {
	documents, known := r.documents[key]
	if !known {
		documents = r.parse(jinja.Source{File: key.name, Text: text(), ForKubectl: key.forKubectl})
		r.documents[key] = documents
	}
	return documents
}

func (r *repository) parse(source jinja.Source) []jinja.Value {
	if r.err != nil {
		return nil
	}
	documents, err := r.env.ReadDocuments(source)
	r.ok(err)
	return documents
}

func (r *repository) readVariables(pos jinja.Pos, name string) *jinja.Dict {
	if vars, err := r.env.ReadVariables(name, r.unencrypted(pos, name)); r.ok(err) {
		return vars
	}
	return jinja.NewDict()
}

// unencrypted returns the text of a file of variables or tasks.
func (r *repository) unencrypted(pos jinja.Pos, name string) string {
	if r.err != nil {
		return ""
	}
	text, err := r.tree.Text(name)
	if r.okAt(pos, err) && strings.HasPrefix(text, "$ANSIBLE_VAULT") {
		r.failf(jinja.Pos{File: name, Line: 1},
			"the file is encrypted with Ansible Vault, which is not supported; keep its values in Secrets that are "+
				"managed elsewhere")
	}
	return text
}
