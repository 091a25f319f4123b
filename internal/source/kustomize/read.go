package kustomize

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// readFile reads a file of a tree. For one that git-crypt has locked, the error is a *tree.UnseenError.
func (l *loader) readFile(t *tree.Tree, name string) (*document, error) {
	if err := l.count(t.Display(name)); err != nil {
		return nil, err
	}
	data, err := t.ReadFile(name)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("\x00GITCRYPT")) {
		return nil, &tree.UnseenError{Unseen: object.Unseen{
			Name: "the encrypted file " + path.Base(name), Reason: "it is encrypted with git-crypt",
			Digest: object.Digest(data),
		}}
	}
	l.visit(data)
	return &document{name: t.Display(name), base: path.Base(name), data: data}, nil
}

func (l *loader) count(name string) error {
	if *l.reads++; *l.reads > MaxFiles {
		return tree.Limitf(name, 0, "the kustomization reads more files than the limit of %d; split it", MaxFiles)
	}
	return l.ctx.Err()
}

// directory reads files by the paths that a kustomization in it gives.
type directory struct {
	*loader
	t   *tree.Tree
	dir string
	// relative is the directory's path from the top kustomization, as in origin annotations.
	relative string
}

// resolve returns the name in the tree of a path that the kustomization gives.
func (d *directory) resolve(entry string) string {
	if path.IsAbs(entry) {
		return entry
	}
	return path.Join(d.dir, entry)
}

// read returns the file at a path or URL.
func (d *directory) read(at place, entry string) (*document, error) {
	if isDownload(entry) {
		return d.download(entry)
	}
	name := d.resolve(entry)
	file, err := d.readFile(d.t, name)
	if err != nil {
		return nil, wrapWithEntry(at, d.t, name, err)
	}
	file.relative = path.Join(d.relative, entry)
	return file, nil
}

// locate returns the file or else the directory that an entry names, here or in another repository.
func (k *layer) locate(at place, entry string) (*document, *layer, error) {
	below := &layer{
		directory: directory{t: k.t, dir: k.resolve(entry), relative: path.Join(k.relative, entry)},
		parent:    k, entry: at, chartNamespace: k.chartNamespace,
	}
	if entry == "" {
		return nil, nil, at.faultf("the entry is empty; remove it")
	}
	if base, ok := parseBase(entry); isDownload(entry) && (!ok || base.isFile) {
		file, err := k.download(entry)
		return file, nil, err
	} else if ok && (isDownload(entry) || !k.t.Exists(below.dir) || k.t.IsDir(below.dir)) {
		var err error
		if below.t, err = k.clone(base); err != nil {
			return k.downloadInstead(entry, base, err)
		}
		below.dir, below.relative, below.cloned = base.dir, base.dir, true
	}
	_, info, err := below.t.Stat(below.dir)
	switch {
	case err != nil:
		return nil, nil, wrapWithEntry(at, below.t, below.dir, err)
	case info.IsDir():
		return nil, below, nil
	}
	file, err := k.readFile(below.t, below.dir)
	if err != nil {
		return nil, nil, wrapWithEntry(at, below.t, below.dir, err)
	}
	file.relative = below.relative
	return file, nil, nil
}

// login matches the user and password of a URL that kustomize takes for a path.
var login = regexp.MustCompile(`[^/:]*:[^/]+@`)

// wrapWithEntry adds to a read error the position of the kustomization entry that lists the file.
func wrapWithEntry(at place, t *tree.Tree, name string, err error) error {
	if part, unseen := tree.AsUnseen(err); unseen {
		part.Digest = object.Digest(part.Digest, pathWithin(t, name))
		return &tree.UnseenError{Unseen: part}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return at.faultf("%s does not exist; add it, or remove the entry", login.ReplaceAllString(t.Display(name), ""))
	}
	return at.faultf("%w", err)
}

// pathWithin returns the part of a name that lies within an unreadable directory, such as a submodule.
func pathWithin(t *tree.Tree, name string) string {
	dir := name
	for dir != path.Dir(dir) && !t.Exists(path.Dir(dir)) {
		dir = path.Dir(dir)
	}
	return strings.TrimPrefix(name, dir)
}
