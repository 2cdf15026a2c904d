//! Groups tokens into server blocks and directives, following imports.

use std::collections::{BTreeMap, VecDeque};

use crate::container::{matches, resolve};
use crate::lexer::{Token, tokens};
use crate::{Container, Error};

/// Ends import cycles, and imports that multiply each other.
const MAX_TOKENS: usize = 200_000;
/// The same for imports of long words or comments.
const MAX_IMPORTED_MIB: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub keys: Vec<Token>,
    pub directives: Vec<Directive>,
    /// CoreDNS lets a file's last block go without its braces. Whatever is appended would land
    /// inside it.
    pub closed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Directive {
    pub name: Token,
    /// Arguments and nested blocks.
    pub rest: Vec<Token>,
}

impl Directive {
    pub fn arguments(&self) -> impl Iterator<Item = &Token> {
        self.rest.iter().take_while(|token| !token.is("{"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Import {
    /// Absolute, with variables replaced.
    pub pattern: String,
    pub top_level: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Parsed {
    pub blocks: Vec<Block>,
    /// Imports of files; those of snippets are not listed.
    pub imports: Vec<Import>,
}

pub(crate) fn parse(path: &str, text: &str, container: &Container) -> Result<Parsed, Error> {
    let ahead = tokens(path, text)?.into();
    let (snippets, parsed) = Default::default();
    let mut parser = Parser {
        container,
        ahead,
        imported: 0,
        imported_bytes: 0,
        snippets,
        parsed,
    };
    while let Some(first) = parser.next(true)? {
        parser.top_level(first)?;
    }
    Ok(parser.parsed)
}

struct Parser<'a> {
    container: &'a Container,
    ahead: VecDeque<Token>,
    imported: usize,
    imported_bytes: usize,
    snippets: BTreeMap<String, Vec<Token>>,
    parsed: Parsed,
}

impl Parser<'_> {
    /// The next token, once any imports in front of it are replaced by what they name.
    fn next(&mut self, top_level: bool) -> Result<Option<Token>, Error> {
        while let Some(keyword) = self
            .ahead
            .pop_front_if(|token| token.is("import") && token.starts_line)
        {
            self.import(keyword, top_level)?;
        }
        Ok(self.ahead.pop_front())
    }

    fn import(&mut self, keyword: Token, top_level: bool) -> Result<(), Error> {
        let argument = self.ahead.pop_front_if(|token| !token.starts_line);
        let alone = self.ahead.front().is_none_or(|token| token.starts_line);
        let argument = argument
            .filter(|_| alone)
            .ok_or_else(|| keyword.error("import takes exactly one argument"))?;
        let name = self.container.expand(&argument)?;
        let mut found = match self.snippets.get(&name) {
            Some(snippet) => {
                self.imported_bytes += snippet.iter().map(|token| token.text.len()).sum::<usize>();
                snippet.clone()
            }
            None => {
                let pattern = resolve(&keyword.file, &name);
                let found = self.read_files(&keyword, &pattern)?;
                self.parsed.imports.push(Import { pattern, top_level });
                found
            }
        };
        self.imported += found.len();
        if self.imported > MAX_TOKENS || self.imported_bytes > MAX_IMPORTED_MIB << 20 {
            let limit = format!("{MAX_TOKENS} words or {MAX_IMPORTED_MIB} MiB");
            return Err(keyword.error(format!(
                "imports add over {limit}; look for one that imports itself"
            )));
        }
        if let Some(first) = found.first_mut() {
            first.starts_line = true;
        }
        for token in found.into_iter().rev() {
            self.ahead.push_front(token);
        }
        Ok(())
    }

    fn read_files(&mut self, keyword: &Token, pattern: &str) -> Result<Vec<Token>, Error> {
        if pattern.matches('*').count() > 1 || pattern.matches('?').count() > 1 {
            return Err(keyword.error("an import pattern may hold only one * and one ?"));
        }
        let files = self
            .container
            .files
            .iter()
            .filter(|(path, _)| matches(pattern, path));
        self.imported_bytes += files.clone().map(|(_, text)| text.len()).sum::<usize>();
        Ok(files
            .map(|(path, text)| tokens(path, text))
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }

    fn top_level(&mut self, first: Token) -> Result<(), Error> {
        if first.is("{") || first.is("}") {
            return Err(first.error(format!(
                "{} stands where a server block's address should",
                first.text
            )));
        }
        let keys = self.keys(first.clone())?;
        let opened = self.ahead.pop_front_if(|token| token.is("{")).is_some();
        match first
            .text
            .strip_prefix('(')
            .and_then(|name| name.strip_suffix(')'))
        {
            Some(name) if keys.len() == 1 && opened => self.snippet(&first, name),
            _ => self.block(keys, opened),
        }
    }

    /// Keys run to the end of the line, and on to the next after a comma.
    fn keys(&mut self, first: Token) -> Result<Vec<Token>, Error> {
        let mut keys = Vec::new();
        let mut next = Some(first);
        while let Some(mut key) = next {
            let continues = key.text.ends_with(',');
            next = self
                .ahead
                .pop_front_if(|token| !token.is("{") && (continues || !token.starts_line));
            if continues && next.is_none() {
                return Err(key.error("an address must follow the comma"));
            }
            key.text.truncate(key.text.len() - usize::from(continues));
            keys.push(key);
        }
        Ok(keys)
    }

    fn snippet(&mut self, key: &Token, name: &str) -> Result<(), Error> {
        let mut body = Vec::new();
        let mut depth = 1_usize;
        loop {
            let token = self
                .ahead
                .pop_front()
                .ok_or_else(|| key.error("this snippet has no closing }"))?;
            depth = depth + usize::from(token.is("{")) - usize::from(token.is("}"));
            if depth == 0 {
                break;
            }
            body.push(token);
        }
        match self.snippets.insert(name.to_owned(), body) {
            Some(_) => Err(key.error(format!("the snippet {name} is defined twice"))),
            None => Ok(()),
        }
    }

    fn block(&mut self, keys: Vec<Token>, opened: bool) -> Result<(), Error> {
        let mut block = Block {
            keys,
            directives: Vec::new(),
            closed: false,
        };
        let mut depth = 0_usize;
        while let Some(token) = self.next(false)? {
            if token.is("}") && depth == 0 {
                if !opened || !(token.starts_line || block.directives.is_empty()) {
                    return Err(
                        token.error("this } closes nothing; a block's } needs a line of its own")
                    );
                }
                block.closed = true;
                break;
            }
            let continues = depth > 0 || !token.starts_line || token.is("{");
            depth = depth + usize::from(token.is("{")) - usize::from(token.is("}"));
            match block.directives.last_mut() {
                Some(directive) if continues => directive.rest.push(token),
                _ => block.directives.push(Directive {
                    name: token,
                    rest: Vec::new(),
                }),
            }
        }
        self.parsed.blocks.push(block);
        Ok(())
    }
}
