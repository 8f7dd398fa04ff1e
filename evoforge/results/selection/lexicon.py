"""The words that the phrase reader knows, as patterns over lower-case text with contractions spelt out.

A cue names an axis, and is of one of these kinds:

    good    a quality, such as `fast`: wanted, unless it is negated or waved away
    topic   the axis itself, such as `speed`: wanted, unless it is waved away
    bad     a fault, such as `slow`: its absence is wanted if it is negated or disliked; otherwise it is put up with
    want    an idiom that asks for the axis, whatever stands around it
    waive   an idiom that gives the axis up
"""

# The longest match at a place wins, and of equal ones the first.
CUES = {
    ("cost", "waive"): (
        r"spare no expense|no expense spared|at (?:any|all) (?:costs?|price)|deep pockets|blank che(?:ck|que)"
        r"|(?:unlimited|infinite|big|huge|large|generous|plenty of|lots of) (?:budget|money|funds|cash)"
        r"|no (?:budget|spending|cost|price) (?:limits?|caps?|constraints?)|money to burn|splurge|sky is the limit"
        r"|(?:happy|willing|glad|ready) to (?:pay|spend)|(?:will|can) pay|rich|whatever it takes"
    ),
    ("latency", "waive"): (
        r"take (?:your|its|all the) time|(?:no|not in (?:a|any)) (?:rush|hurry)|(?:plenty|lots) of time|overnight"
        r"|all (?:day|night|the time in the world)|i am patient|no deadline|take as long as|however long"
    ),
    ("accuracy", "waive"): r"good enough|rough(?:ly)?|ballpark|approximate|dirty|low[ -]stakes|best[ -]effort",
    ("cost", "want"): (
        r"shoestring|penn(?:y|ies)(?:[ -]pinch\w+)?|(?:no|out of|low on|short on|short of|little|not made of) "
        r"(?:money|cash|funds|budget|credits?)|strapped|skint|every (?:cent|dollar) counts|not (?:rich|have (?:much |any )?money)"
        r"|cannot afford (?:much|a lot|it)|(?:not|cannot) (?:want to )?(?:pay|spend)"
    ),
    ("latency", "want"): (
        r"yesterday|(?:no|out of|short on|short of|pressed for|little|not have(?: much| any)?) time|time is (?:short|money)"
        r"|not have all day|every (?:milli)?second counts|clock is ticking|of the essence|(?:no|not have) patience"
    ),
    ("accuracy", "want"): r"no room for (?:errors?|mistakes?)|high[ -]stakes|(?:mission|safety)[ -]critical",
    ("tokens", "want"): r"to the point|(?:few|fewer|fewest|less) words|tl;?dr",
    ("value", "want"): r"bang for (?:the|your|my|our) buck|value for money|(?:best|good|great) value|cost[ -]effective",
    ("all", "want"): r"balanced|all[ -]round(?:er)?|middle (?:ground|of the road)|well[ -]rounded|a bit of everything",
    ("accuracy", "good"): (
        r"accurate(?:ly)?|precise(?:ly)?|correct(?:ly)?|right|best|perfect(?:ion)?|exact|reliabl[ey]|smart(?:est|er)?"
        r"|strongest|flawless|trustworthy|dependable|careful(?:ly)?|rigorous|top[ -](?:notch|tier|scor\w+)|finest|winner"
        r"|good|better|great|excellent|capable|powerful|premium|error[ -]free|spot[ -]on|state[ -]of[ -]the[ -]art"
    ),
    ("cost", "good"): (
        r"cheap(?:ly|er|est)?|inexpensive|affordable|economical|economy|frugal|thrifty|broke|low[ -]cost|free"
    ),
    ("latency", "good"): (
        r"fast(?:er|est)?|quick(?:ly|er|est)?|speed(?:y|ier|iest)|rapid(?:ly)?|swift(?:ly)?|snapp(?:y|ier|iest)"
        r"|instant(?:ly|aneous)?|immediate(?:ly)?|hurry|rush(?:ed)?|urgent(?:ly)?|asap|real[ -]?time|responsive"
        r"|interactive|right (?:now|away)|as soon as possible|impatient|lightning|deadline|promptly|zippy|pronto"
    ),
    ("tokens", "good"): (
        r"concise(?:ly)?|brief(?:ly|est)?|short(?:er|est)?|terse|succinct|compact|lean(?:est)?|laconic|pithy"
    ),
    (
        "verbose",
        "good",
    ): r"verbose|detail(?:ed|s)?|thorough|elaborate|in[ -]depth|wordy|chatty|lengthy|(?:more|most) tokens"
    r"|long(?:er|est)? (?:answers?|repl(?:y|ies)|responses?|outputs?)|explanations?",
    ("accuracy", "topic"): r"accuracy|precision|quality|correctness|reliability|scor(?:e|es|ing)",
    ("cost", "topic"): (
        r"costs?|prices?|pricing|money|budget|bills?|spend(?:ing)?|expenses?|dollars?|cash|wallet|pay(?:ing)?|savings"
    ),
    ("latency", "topic"): r"speed|latency|(?:response|turnaround) times?|time|throughput|how long",
    ("tokens", "topic"): r"tokens?|context(?: window)?|length|brevity|conciseness",
    ("accuracy", "bad"): r"errors?|mistakes?|wrong|inaccura\w+|incorrect|sloppy|hallucinat\w+|garbage|dumb|unreliable",
    (
        "cost",
        "bad",
    ): r"expensive|pric(?:e?y|ier)|costly|break(?:ing|s)? the bank|(?:cost )?(?:a fortune|an arm and a leg)",
    (
        "latency",
        "bad",
    ): r"slow(?:ly|er|ness)?|wait(?:s|ing)?|lag(?:s|gy)?|delays?|sluggish|forever|ages|takes? (?:too )?long(?:er)?",
    ("tokens", "bad"): r"rambl\w+|fluff|waffl\w+|bloat(?:ed)?|long[ -]winded|padding",
}

NEGATION = r"no|not|never|nothing|none|cannot|without|neither|nor"
DISLIKE = (
    r"hates?|avoid\w*|unacceptable|too|tired of|sick of|minimi[sz]e|reduce|cut|fewer|fewest|less|least|zero|stop"
    r"|low(?:est)?|minimal|killing|kills?|intolerable"
)
# What waves away the cues that follow it, and what waves away those that come before it.
SHRUG_BEFORE = (
    r"(?:not|never) (?:\w+ ){0,2}(?:care|mind|worr\w+|bother\w*|concern\w*|fuss\w*)|could not care less|who cares"
    r"|regardless of|irrespective of|no matter|whatever|ignor(?:e|ing)|forget|even if|even though|however|screw"
    r"|no need|not (?:need|have) to|not need|need not|not necessarily|to hell with|(?<!not )(?:fine|ok|okay) (?:with|if)"
)
SHRUG_AFTER = (
    r"(?:not|never|hardly) (?:\w+ )?(?:matter|important|critical|essential|needed|required|necessary|count)"
    r"|(?:no|not an?|not the|not my|not our) (?:\w+ )?(?:object|issue|concern|problem|priority|factor|constraint|deal)"
    r"|irrelevant|unimportant|optional|be damned|aside|unlimited|overrated|can (?:suffer|slip|drop)"
)
TOLERATED = r"(?:is|are) (?:\w+ )?(?<!not )(?:fine|ok|okay|acceptable)"
STRESS = r"very|really|extremely|super|above all|mostly|mainly|first|most important\w*|matters? most|top priority"
ASIDE = r"then|second(?:ary|ly)?|ideally|preferably|if possible|reasonably|fairly|somewhat|nice to have|a bonus|a bit"
