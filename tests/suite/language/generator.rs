//! Seeded expressions and scripts, both sound and broken.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Variables of every kind of text. The first eight are numbers.
#[rustfmt::skip]
pub const DEFINITIONS: &[(&str, &str)] = &[
    ("i", "007"), ("j", " -12"), ("k", "+100000"), ("big", "9223372036854775807"), ("d", "2.50"),
    ("e", "-1e-3"), ("hex", "0x1.8p4"), ("é", "3"), ("inf", "inf"), ("yes", "Ye"), ("off", "of"),
    ("nothing", "NULL"), ("junk", "1x"), ("huge", "99999999999999999999"), ("sign", "-"),
];

const EDGE_NUMBERS: &str = "0 1 -1 63 64 0.0 .5 1.5 2.5 -2.5 1e15 123456789012345.6 1E-5 1e308 3. \
    4294967296 9223372036854775807 -9223372036854775808 9.223372036854775807e18 (0.0/0) (1/0.0)";

const STRAY_TOKENS: &str = "( ) , + - ~ * < >= <> << = and or not is isnull notnull null true case \
    when then else end 1 2.5 1e 1e999 1e-999 9223372036854775808 99999999999999999999 :i : :1 abs pi \
    least hash random foo é ! $ ; ' \\ . -- \\\n \t";

/// Separated by `|`. A backslash before a quote is in a string only if no stray quote came first.
const SQL_PIECES: &str = "select |a|1|1.|e|E| | |\n|\n|\t|;|;|;|;\n|(|)|(;)|'|';'|''|\"|\";\"|E'\\';'|\
    e'a'\n'\\';'|$|$1|$$|$$;$$|$a$|$a$;$b$a$|--|-- ;\n|/*|*/|/* ; */|/*/*;*/;*/|/|*|-|:|::|:i|:i|:d|:é|:x|\
    :e|:unset|:'unset'|\\;|\\:|é|begin |end |case |create function |CREATE OR REPLACE PROCEDURE |\
    create |begin atomic a; | \\gset\n| \\aset p\n|\n\\set x 1.0/3\n| \\\n";

const COMMAND_NAMES: &str =
    "set if IF elif else endif sleep sleep Sleep gset aset syncpipeline nonsense";
const COMMAND_WORDS: &str = "0 0 -0 +0 + 0us 0MS 0.5 0x us ms S x :unset :yes :nothing :j \\\n";

pub struct Generator(Xoshiro256PlusPlus);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Generator(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    fn among(&mut self, choices: &'static str, separator: char) -> &'static str {
        let choices: Vec<_> = choices.split(separator).collect();
        choices.choose(&mut self.0).unwrap()
    }

    fn word(&mut self, choices: &'static str) -> &'static str {
        self.among(choices, ' ')
    }

    /// Fills in a pattern: `N` is a number, `B` a truth value, `A` either and `I` a small integer.
    /// Tokens stay apart, so that they can be told apart again.
    fn expand(&mut self, pattern: &'static str, depth: usize) -> String {
        let tokens = pattern.split(' ').map(|token| match token {
            "N" if self.below(40) > 0 => self.number(depth),
            "B" if self.below(40) > 0 => self.truth(depth),
            "N" | "B" | "A" if self.below(2) == 0 => self.number(depth),
            "N" | "B" | "A" => self.truth(depth),
            "I" => (self.0.random::<u32>() >> self.below(32)).to_string(),
            "OP" => self.word("+ + - - * * / % & | # << >>").into(),
            "CMP" => self.word("= <> != < <= > >=").into(),
            "P" => self
                .word("2 2.5 1.001 1.1 1.5 3 7.25 40 1000 :d 0.5 1 0 1001")
                .into(),
            _ => token.into(),
        });
        tokens.collect::<Vec<_>>().join(" ")
    }

    fn number(&mut self, depth: usize) -> String {
        if depth == 0 || self.below(5) == 0 {
            return match self.below(40) {
                0 => format!(":{}", DEFINITIONS[self.below(DEFINITIONS.len())].0),
                1 => self.word("null null :unset").into(),
                2..8 => format!(":{}", DEFINITIONS[self.below(8)].0),
                8..12 => ":x".into(),
                12..17 => self.word(EDGE_NUMBERS).into(),
                17..23 => format!("{:.3}", self.0.random_range(0.0..50.0)),
                _ => self.below(100).to_string(),
            };
        }
        // The sum keeps a boolean from `abs`, which reads stray memory in pgbench.
        let pattern = self.among(
            "N OP N;N OP N;N OP N;N OP N OP N;( N OP N );( N OP N );- N;+ N;~ N;abs ( 0 + ( N ) );int ( N );\
             double ( N );sqrt ( N );LN ( N );exp ( N );pi ( );pow ( N , N );power ( N , 2 );mod ( N , N );\
             least ( N );least ( N , N , N );Greatest ( N , N );debug ( N );hash ( N );hash_murmur2 ( N , N );\
             hash_fnv1a ( N );hash_fnv1a ( N , N );permute ( N , I );permute ( N , N , N );permute ( I , :big , I );\
             random ( N , N );random ( - I , I );random ( 1 , :big );random_gaussian ( - I , I , P );\
             random_gaussian ( 1 , I , N );random_exponential ( 0 , I , P );random_exponential ( N , :k , N );\
             random_zipfian ( 1 , I , P );random_zipfian ( N , :k , P );case when A then N end;\
             CASE WHEN B THEN N WHEN A THEN N ELSE N END",
            ';',
        );
        self.expand(pattern, depth - 1)
    }

    fn truth(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self.word("true TRUE false False :yes :off null").into();
        }
        let pattern = self.among(
            "( N CMP N );( N CMP N );( N CMP N );B and B;B OR B;( B or B );not B;( not N CMP N );A is null;\
             A is not true;B IS false;A isnull;A notnull;debug ( B );case when A then B else B end",
            ';',
        );
        self.expand(pattern, depth - 1)
    }

    /// Commands that parse, and show values until one fails.
    pub fn sound_commands(&mut self) -> String {
        let pattern = match self.below(4) {
            0 => {
                "\\if A \n \\set y debug( N )\n \\elif B \n \\set y debug( A )\n \\else\n \\set y debug(0)\n \\endif\n"
            }
            _ => "\\set x debug( N )\n \\set y debug( A )\n",
        };
        let depth = 1 + self.below(4);
        // The last draw shows whether the others took as many numbers from the stream.
        self.expand(pattern, depth) + "\\set y debug(random(0, 999999))\n"
    }

    /// A `\set` with a few tokens added, lost or run together.
    fn damaged_expression(&mut self) -> String {
        let sound = self.expand("A", 2);
        let mut tokens: Vec<_> = sound.split(' ').collect();
        for _ in 0..=self.below(2) {
            let place = self.below(tokens.len() + 1);
            let lost = place..tokens.len().min(place + self.below(2));
            let added = (self.below(4) > 0).then(|| self.word(STRAY_TOKENS));
            tokens.splice(lost, added);
        }
        let gaps = tokens
            .into_iter()
            .map(|token| [token, self.among(" | | | |", '|')].concat());
        // Not evaluated: damage can make the calls on which pgbench hangs.
        format!("\\if false\n\\set x {}", gaps.collect::<String>())
            + self.among("\n\\endif|\n\\endif|", '|')
    }

    fn jumbled_commands(&mut self) -> String {
        let mut script = String::new();
        for _ in 0..=self.below(2) {
            script += self.among("|\n|select 1;\n\n|select 1 |  -- note\n", '|');
            script += &format!("\\{}", self.word(COMMAND_NAMES));
            for _ in 0..self.below(4) {
                script += self.among(" | | |\t |\\\n", '|');
                script += self.word(COMMAND_WORDS);
            }
            script += self.among("\n|\n| \n|", '|');
        }
        script
    }

    fn jumbled_sql(&mut self) -> String {
        let pieces = (0..=self.below(30)).map(|_| self.among(SQL_PIECES, '|'));
        // pgbench reads past the end of a command whose last byte is a variable's.
        pieces.chain([" "]).collect()
    }

    /// A script that may well be refused.
    pub fn doubtful_script(&mut self) -> String {
        match self.below(5) {
            0 | 1 => self.damaged_expression(),
            2 => self.jumbled_commands(),
            _ => self.jumbled_sql(),
        }
    }
}
