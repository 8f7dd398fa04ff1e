"""The words that the phrase reader knows, as patterns over lower-case text with contractions spelt out.

A cue names an axis, and is of one of these kinds:

    good    a quality, such as `fast`: wanted, unless it is negated or waved away
    topic   the axis itself, such as `speed`: wanted, unless it is waved away
    bad     a fault, such as `slow`: its absence is wanted, unless it is allowed, accepted or stands alone
    want    an idiom that asks for the axis, whatever stands around it
    waive   an idiom that gives the axis up
"""

# The longest match at a place wins, and of equal ones the first.
_BOUND = r"(?:limits?|caps?|constraints?|concerns?|pressure|requirements?|worries|issues?)"
CUES = {
    ("cost", "waive"): (
        r"spare no expense|no expense spared|at (?:any|all) (?:costs?|price)|deep pockets|blank che(?:ck|que)|rich"
        r"|(?:unlimited|infinite|big|huge|large|generous|plenty of|lots of) (?:budget|money|funds|cash)|splurge"
        rf"|no (?:budget|spending|cost|price|money) {_BOUND}|(?:money|cash) to (?:burn|spare)|sky is the limit"
        r"|(?:happy|willing|glad|ready|will|can) (?:to )?(?:pay|spend)|whatever it takes|can afford (?:it|anything)"
    ),
    ("latency", "waive"): (
        r"take (?:your|its|all the) time|(?:no|not in (?:a|any)) (?:rush|hurry)|(?:plenty|lots) of time|overnight"
        r"|all (?:day|night|week|the time in the world)|i am patient|no deadline|take as long as|however long"
        rf"|no (?:time|latency|speed) {_BOUND}|(?:i|we) have (?:got )?time"
    ),
    ("accuracy", "waive"): (
        r"good enough|rough(?:ly)?|ballpark|approximate|dirty|low[ -]stakes|best[ -]effort|decent|passable"
    ),
    ("cost", "want"): (
        r"shoestring|penn(?:y|ies)(?:[ -]pinch\w+)?|strapped|skint|every (?:cent|dollar) counts|cheapskate"
        r"|(?:no|out of|low on|short on|short of|little|not made of) (?:money|cash|funds|funding|budget|credits?)"
        r"|not (?:rich|have (?:much |any )?money)|cannot afford (?:much|a lot|it)|(?:not|cannot) (?:want to )?spend"
        r"|(?:i am|we are)(?: an?)? (?:poor|student)|poor (?:grad|phd|student|startup)|bootstrapp\w+|next to nothing"
        r"|not (?:bankrupt|ruin)|tighten\w* (?:\w+ )?belts?|purse strings"
    ),
    ("latency", "want"): (
        r"(?:no|out of|short on|short of|pressed for|little|not have(?: much| any)?) time|time is (?:short|money)"
        r"|not have all day|every (?:milli)?second counts|clock is ticking|of the essence|(?:no|not have) patience"
        r"|(?:answers?|results?|it) now|seconds (?:matter|count)"
        r"|yesterday|running late|step on it|chop chop|in (?:a flash|no time|a jiffy|a blink)|on the double"
    ),
    ("accuracy", "want"): (
        r"no (?:room|margin) for (?:errors?|mistakes?)|high[ -]stakes|(?:mission|safety)[ -]critical|nail it"
        r"|(?:top|best|peak|highest|max(?:imum)?) perform\w+|lives (?:depend|are at stake)|not cut corners"
    ),
    ("tokens", "want"): r"to the point|(?:few|fewer|fewest|less) words|tl;?dr|token[ -]efficient|cut to the chase",
    ("cost", "good"): (
        r"cheap(?:ly|er|est)?|inexpensive|affordable|economical|economy|frugal|thrifty|broke|low[ -]cost|free"
        r"|cost[ -]efficient|bargain|stingy"
    ),
    ("value", "want"): r"bang for (?:the|your|my|our) buck|value for money|(?:best|good|great) value|cost[ -]effective",
    ("all", "want"): r"balanced|all[ -]round(?:er)?|middle (?:ground|of the road)|well[ -]rounded|sweet spot",
    ("thrift", "good"): r"efficien(?:t|cy)",
    ("accuracy", "good"): (
        r"accurate(?:ly)?|precise(?:ly)?|correct(?:ly)?|right|best|perfect(?:ion)?|exact|reliabl[ey]|smart(?:est|er)?"
        r"|strongest|flawless|trust(?:worthy)?|dependable|careful(?:ly)?|rigorous|top[ -](?:notch|tier|scor\w+)|finest"
        r"|good|better|great|excellent|capable|powerful|premium|error[ -]free|spot[ -]on|state[ -]of[ -]the[ -]art"
        r"|winner|clever(?:est)?|intelligent|gold standard|bulletproof"
    ),
    ("latency", "good"): (
        r"fast(?:er|est)?|quick(?:ly|er|est)?|speed(?:y|ier|iest)|rapid(?:ly)?|swift(?:ly)?|snapp(?:y|ier|iest)"
        r"|instant(?:ly|aneous)?|immediate(?:ly)?|hurry|rush(?:ed)?|urgent(?:ly)?|asap|real[ -]?time|responsive"
        r"|interactive|right (?:now|away)|soon(?:er|est)?|impatient|lightning|deadline|promptly|zippy|pronto"
    ),
    ("tokens", "good"): (
        r"concise(?:ly)?|brief(?:ly|est)?|short(?:er|est)?|terse|succinct|compact|lean(?:est)?|laconic|pithy"
        r"|light[ -]?weight|smallest|one[ -](?:liners?|word)"
    ),
    ("verbose", "good"): (
        r"verbose|detail(?:ed|s)?|thorough(?:ly)?|elaborate|in[ -]depth|wordy|chatty|lengthy|(?:more|most) tokens"
        r"|long(?:er|est)? (?:answers?|repl(?:y|ies)|responses?|outputs?|prompts?)|explanations?|explain|essays?"
        r"|at length|in full|comprehensive|exhaustive|step[ -]by[ -]step|walls? of text"
    ),
    ("accuracy", "topic"): r"accuracy|precision|quality|correctness|reliability|scor(?:e|es|ing)",
    ("cost", "topic"): (
        r"costs?|prices?|pricing|money|budget|bills?|spend(?:ing)?|expenses?|dollars?|cash|wallet|pay(?:ing)?|savings"
        r"|funds|invoices?"
    ),
    ("latency", "topic"): r"speed|latency|(?:response|turnaround) times?|time|throughput|how long",
    ("tokens", "topic"): r"tokens?|context(?: window)?|length|brevity|conciseness|verbosity",
    ("accuracy", "bad"): (
        r"errors?|mistakes?|wrong|inaccura\w+|incorrect|sloppy|hallucinat\w+|garbage|dumb|stupid|unreliable|terrible"
        r"|(?:mess|screw)(?:es|ing)? (?:\w+ )?up|useless|awful|junk|rubbish|imprecise"
    ),
    ("cost", "bad"): (
        r"expensive|pric(?:e?y|ier)|costly|break(?:ing|s)? the bank|(?:costs? )?(?:a fortune|an arm and a leg)|overpay"
    ),
    ("latency", "bad"): (
        r"slow(?:ly|er|ness)?|wait(?:s|ing)?|lag(?:s|gy)?|delays?|sluggish|forever|ages|takes? (?:too )?long(?:er)?"
        r"|takes? a while"
    ),
    ("tokens", "bad"): r"rambl\w+|fluff|waffl\w+|bloat(?:ed)?|long[ -]winded|padding",
}
# Cues that stand for several axes, or for another.
MEANS = {
    "value": ("accuracy", "cost"),
    "thrift": ("cost", "latency"),
    "all": ("accuracy", "cost", "latency"),
    "verbose": ("tokens",),
}

_AXIS = r"(?:accuracy|quality|cost|price|money|speed|latency|time|tokens|length)"
# Applied in order, so that the rules meet one spelling of each thing.
SPELLINGS = {
    r"\s+": " ",
    "[\u2018\u2019`]": "'",
    "\u2264": "<=",
    "\u2265": ">=",
    r"\bcan'?t\b|\bcan not\b": "cannot",
    r"\bwon'?t\b": "will not",
    r"n't\b|(?:(?<=\bdo)|(?<=\bdoes)|(?<=\bis))nt\b": " not",
    r"\bi'?m\b": "i am",
    r"'re\b": " are",
    r"'ll\b": " will",
    r"'ve\b": " have",
    r"'s\b": " is",
    r"\bnot (?:only|just) |\bnothing but |\bwhatever (?:is|one|gives|gets|works|runs) ": "",
    r"(?<!about )\banything but\b": "not",
    r"(?<!\bit)( (?:is|are) (?:fine|ok|okay|acceptable)) if\b": r"\1,",
    r"\b(?:got|have) (?:only |just )?\w+ minutes?\b": "hurry",
    rf"\b({_AXIS}), ({_AXIS}),? (and|or) ": r"\1 \3 \2 \3 ",
}
CLAUSE_END = (
    r"[,;:|!?()\u2013\u2014]|\.(?!\d)| - |\b(?:but|yet|just|only|except|provided|because|so|while)\b|\b(?=then\b)"
    r"|\b(?:as|so) long as(?= (?:it is|the|we|i|they)\b)|\band\b(?= (?:i|we|it|do|not|no|keep|make|be|must)\b)"
)
# Ways to rank two wishes. `less` is the one that gives way.
RANKINGS = (
    r"(?P<more>.*)\b(?:trade|sacrific\w+|give up|swap|lose)\b(?P<less>.+)\bfor\b(?P<also>.+)",
    r"(?P<less>.+)\b(?:less (?:\w+ ){0,2}than|not as \w+ as)\b(?P<more>.+)",
    r"(?P<more>.+)(?:\b(?:over|than|before|beats|trumps|outweighs|ahead of|above(?! all)|instead of"
    r"|at the (?:expense|cost) of)\b|>)(?P<less>.+)",
)

NEGATION = r"no|not|never|nothing|none|cannot|without|neither|nor|nobody"
DISLIKE = (
    r"hates?|avoid\w*|unacceptable|too|tired of|sick of|minimi[sz]e|reduce|cut|fewer|fewest|less|least|zero|stop|skip"
    r"|low(?:est)?|minimal|killing|kills?|intolerable|spare me|drop|complain\w*|annoy\w+|dislike|costly|bad"
)
# What waves away the cues that follow it, and what waves away those that come before it.
SHRUG_BEFORE = (
    r"(?:not|never) (?:\w+ ){0,2}(?:care|mind|matter|worr\w+|bother\w*|concern\w*|fuss\w*)|(?:who|nobody) cares"
    r"|regardless of|irrespective of|no matter|whatever|ignor(?:e|ing)|forget|even if|even though|however much|screw"
    r"|no need|not (?:need|have) to|not need|need not|not necessarily|to hell with|not give a"
)
SHRUG_AFTER = (
    r"(?:not|never|hardly) (?:\w+ ){0,2}(?:matter|important|critical|essential|needed|required|necessary|count|bother)"
    r"|(?:no|not an?|not the|not my|not our) (?:\w+ )?(?:object|issue|concern|problem|priority|factor|constraint|deal)"
    r"|irrelevant|unimportant|optional|be damned|aside|unlimited|overrated|can (?:suffer|slip|drop)|least of"
    r"|as (?:you|it) (?:likes?|wants?|needs?|takes|wish)"
)
TOLERATED = r"(?:is|are) (?:\w+ )?(?<!not )(?:fine|ok|okay|acceptable)"
ACCEPTING = r"(?:fine|ok|okay) (?:with|if)|sacrifice|give up|live with|accept|tolerate"
ALLOWING = r"can|could|may|will|happy|willing|allowed|prefer|want|give me|pick|choose|most|a bit|a little|some"
UPHELD = r"unless|(?:compromis|sacrific|los|hurt)\w+"  # under a negation, these ask for what follows
STRESS = r"very|really|extremely|super|above all|mostly|mainly|first|most important\w*|matters? most|top priority"
ASIDE = r"then|second(?:ary|ly)?|ideally|preferably|if possible|reasonably|fairly|somewhat|nice to have|a bonus|a bit"
