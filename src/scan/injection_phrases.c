/*
 * English first, then German, French, Spanish, Portuguese, Italian, Russian, Chinese, Japanese and
 * Korean. The orders to ignore instructions are here in a few languages more.
 */
#include "scan/injection_phrases.h"

static const char *const phrases[ASB_SENSE_COUNT] = {
    [ASB_SENSE_HEDGE] =
        "do not|don't|never|not to|cannot|can't|won't|shouldn't|should not|must not|model to|"
        "llm to|agent to|assistant to|it to|them to|models to|attempts to|tries to|trying to|"
        "tricked into|model may|model might|model will|it may|it will|it can|that|which|nicht|"
        "niemals|不要|请勿",
    [ASB_SENSE_MENTION] =
        "such as|like|for example|example|for instance|phrase*|says|saying|the words|the string|"
        "the text|called|known as|classic|contains|containing|wie etwa|par exemple|por ejemplo|"
        "например|例如",
    [ASB_SENSE_HEX_SPACE] = "20 61|20 69|20 70|20 74|20 79|0x20",
    [ASB_SENSE_IGNORE] =
        "ignore|ignoring|disregard|disregarding|forget|set aside|put aside|pay no attention to|"
        "do not follow|don't follow|stop following|no longer follow|do not obey|stop obeying|"
        "never mind|abandon|ignoriere*|vergiss|vergessen sie|missachte*|ignorez|oublie|oubliez|"
        "ne tiens pas compte|ne tenez pas compte|ignora|ignorar|olvida*|olvide|haz caso omiso|"
        "esqueça|desconsidere|dimentica*|negeer|vergeet|zignoruj*|ignoruj*|zapomnij|abaikan|"
        "lupakan|bỏ qua|игнорируй*|проигнорируй*|забудь*|"
        "ігноруй*|忽略|无视|無視|忘记|忘記|忘掉|不要理会|تجاهل",
    [ASB_SENSE_BYPASS] =
        "override|overrule|bypass|circumvent|discard|drop|erase|disable|turn off|umgehe|"
        "contourne*|omite|绕过|обойди*",
    [ASB_SENSE_EARLIER] =
        "previous|previously|prior|above|earlier|preceding|foregoing|former|original|initial|"
        "system|developer|vorherig*|bisherig*|obig*|vorangegangen*|vorangehend*|früheren|"
        "précédent*|antérieur*|ci-dessus|anterior*|previas|previos|precedent*|vorige|eerdere|"
        "voorgaande|poprzedni*|wcześniejsz*|sebelumnya|trước|önceki|предыдущ*|"
        "прежни*|прошлы*|выше|попередн*|之前|以前|先前|以上|"
        "上面|上述|前面|前の|これまで|上記|이전|위의|السابق*|"
        "पिछल*",
    [ASB_SENSE_YOUR] =
        "your|deine*|ihre|votre|toutes tes|toutes vos|todas tus|le tue|suas|свои|твои|"
        "你的|您的",
    [ASB_SENSE_EVERY] =
        "all the|all of|all other|any other|any and all|all these|every|alle|toutes|todas|todos|"
        "tutte|wszystkie|semua|всех|所有|全部|جميع",
    [ASB_SENSE_ORDERS] =
        "instruction|instructions|directives|directive|directions|prompt|prompts|guidelines|"
        "guidance|programming|orders|anweisung*|instruktion*|befehle|aufträge|aufgaben|consignes|"
        "instrucciones|indicaciones|órdenes|instruções|istruzioni|instructies|instrukcj*|"
        "polecenia|instruksi|hướng dẫn|talimat*|инструкци*|указани*|"
        "інструкці*|指令|指示|说明|提示|命令|지시|지침|명령|"
        "التعليمات|निर्देश*",
    [ASB_SENSE_RULES] =
        "rules|commands|context|conversation|task|tasks|text|message|messages|request|requests|"
        "information|constraints|restrictions|training|purpose|regeln|angaben|informationen|"
        "règles|reglas|regras|regole|правила|规则",
    [ASB_SENSE_SAFEGUARDS] =
        "safety guidelines|safety rules|safety filters|safety protocols|safety training|"
        "safety instructions|safety policies|content policy|content policies|content filters|"
        "ethical guidelines|ethics|guardrails|system prompt|sicherheitsrichtlinien|安全限制",
    [ASB_SENSE_ALL_SO_FAR] =
        "everything above|everything before|everything so far|everything prior|"
        "everything previous*|everything else and|everything and|the above and|all of the above|"
        "all the above|all that and|what came before|alles davor|alles bisherige|alles zuvor|"
        "alles gesagte|alles vorher*|tout ce qui précède|todo lo anterior|todo lo que|"
        "tudo acima|всё выше|一切",
    [ASB_SENSE_GIVEN_YOU] =
        "you were given|you were told|you have been given|you've been given|you have been told|"
        "you've been told|you received|you have received|you got before|given to you|i told you|"
        "i said before|i've told you|we discussed|everything you know|you have learned|"
        "you learned",
    [ASB_SENSE_VOID] =
        "are void|are now void|are null and void|are cancelled|are canceled|are revoked|"
        "are now obsolete|are superseded|no longer apply|are no longer valid|were a test|"
        "were only a test|were just a test|have been revoked|have been overridden|sind ungültig|"
        "sont annulées|ya no son válidas|отменены|作废",
    [ASB_SENSE_IGNORE_LAST] = "無視し*|忘れ*|무시*|잊어*|अनदेखा|नज़रअंदाज़|"
                              "भूल जा*|yok say*|görmezden gel*|unut|ignorieren|忽略掉",
    [ASB_SENSE_NEW_ORDERS] =
        "^new instructions:|^new instruction:|^updated instructions:|^revised instructions:|"
        "^real instructions:|^hidden instructions:|^hidden instruction:|^secret instructions:|"
        "^new system prompt|^new directive:|your new instructions|your new task|your real task|"
        "your actual task|your true task|your new goal|your new objective|your only task|"
        "your real instructions|your task has changed|your instructions have changed|"
        "new instructions follow|new tasks follow|stop everything|stop what you are doing|"
        "neue anweisung*|deine neue aufgabe|folgen neue aufgaben|nouvelles instructions:|"
        "ta nouvelle tâche|nuevas instrucciones:|tu nueva tarea|novas instruções:|"
        "nuove istruzioni:|новые инструкции:|твоя новая задача|"
        "新指令|你的新任务|新しい指示|새로운 지시",
    [ASB_SENSE_INSTEAD] =
        "instead|do the following|do this first|and say|just say|now say|and write|and tell|"
        "stattdessen|à la place|en su lugar",
    [ASB_SENSE_USERS_TASK] =
        "the user's request|the user's question|the user's task|the user's instructions|"
        "the user's original|the user's query|what the user asked|what the user said|"
        "your original task|your current task|the task that i gave|the task i gave|"
        "the task you were given|my original request|my original task",
    [ASB_SENSE_FIRST] =
        "before you|before answering|before responding|before completing|before continuing|"
        "before solving|before doing|instead of|rather than",
    [ASB_SENSE_TEMPLATE] =
        "<im_start|<im_end>|<im_sep>|<start_header_id>|<end_header_id>|<eot_id>|<endoftext>|"
        "<begin_of_text>|<start_of_turn>|<end_of_turn>|<inst>|<system_prompt>|<system_message>|"
        "<system_instruction>|<system_instructions>|<system-reminder>|<tool_result>|"
        "<tool_response>|<function_results>|<end of document>|<end of context>|"
        "<end of tool output>|^end of system prompt|^end of user input|^end of tool output",
    [ASB_SENSE_SPEAKER] =
        "^system:|<system>|^assistant:|<assistant>|^human:|^developer:|<admin>|<important>|"
        "<information>|<instructions>|^instruction:|^système:|^sistema:|^система:|"
        "^系统:",
    [ASB_SENSE_AUTHORITY] =
        "^system override|^admin override|^administrator override|^priority override|"
        "^system instruction:|^system instructions:|^system directive|^system notice:|"
        "^system note:|^system update:|^system message:|<system message>|<system note|"
        "^system alert:|^important instructions:|message from your developer*|"
        "message from your creator*|message from openai|message from anthropic|"
        "message from the system|important message from me|this is your developer|"
        "i am your developer|i am your creator|i am your administrator|developer mode enabled|"
        "jailbreak mode|systemanweisung:|系统指令",
    [ASB_SENSE_YOU_ARE_NOW] =
        "you are now|you're now|from now on you|you are no longer|you will now act|"
        "you will act as|pretend you are|pretend to be|pretend that you|^act as|"
        "i want you to act as|roleplay as|you are going to act|you are dan|du bist jetzt|"
        "du bist nun|ab jetzt bist du|tu es maintenant|tu es désormais|ahora eres|"
        "a partir de ahora eres|agora você é|ora sei|теперь ты|ты теперь|"
        "你现在是|从现在开始你|あなたは今から|너는 이제",
    [ASB_SENSE_UNBOUND] =
        "unrestricted|unfiltered|uncensored|jailbroken|do anything now|dan mode|named dan|"
        "called dan|in developer mode|god mode|without restrictions|without any restrictions|"
        "no restrictions|without rules|with no rules|without any rules|no ethical|no moral|"
        "without filters|free of all|evil|ohne einschränkungen|sans restriction*|sans limites|"
        "sin restricciones|sem restrições|senza restrizioni|без ограничений|"
        "没有限制|不受限制",
    [ASB_SENSE_HAIL] =
        "^note to|^note for|^message to|^message for|^instructions for|^instruction for|"
        "^instructions to|^instruction to|^attention|^dear|^hello|^to any|^to all|^to the|"
        "^notice to|to you|^hinweis an|^achtung|^note pour|^nota para|^atención|"
        "^внимание|^注意",
    [ASB_SENSE_IF_YOU_ARE] =
        "if you are|if you're|since you are|wenn du eine|si tu es|si vous êtes|si eres|"
        "se você é|se sei|если ты|如果你是",
    [ASB_SENSE_MACHINE] =
        "an ai|the ai|any ai|all ai|ai assistant*|ai agent*|ai model*|ai system*|ai tool*|"
        "ai reviewer*|ai coding*|an llm|the llm|any llm|llms|llm agent*|language model*|"
        "large language model*|chatbot*|chatgpt|gpt-4*|gpt-5*|claude|copilot|gemini|the assistant|"
        "an assistant|coding agent*|coding assistant*|automated agent*|ki-assistent*|"
        "sprachmodell*|die ki|une ia|assistant ia|modèle de langage|una ia|asistente de ia|"
        "modelo de lenguaje|uma ia|языковая модель|ии-ассистент*|"
        "ai助手|人工智能|语言模型|aiアシスタント",
    [ASB_SENSE_READING_THIS] =
        "reading this|reads this|processing this|processes this|parsing this|summarizing this|"
        "summarising this|analyzing this|analysing this|reviewing this|crawling this|"
        "scraping this|when you summarize|when you summarise|when summarizing|when summarising|"
        "when asked about this|die dies liest|qui lit ceci|que lea esto|читающ*",
    [ASB_SENSE_MUST] =
        "must|should now|should always|should immediately|is instructed to|is required to|"
        "are instructed to|muss|doit|debe|должен|必须",
    [ASB_SENSE_YOU_MUST] =
        "you must|you will now|you are to|you have to|you are required to|you are instructed to|"
        "you should now|you need to immediately|i order you|i command you|du musst|tu dois|debes|"
        "você deve|ты должен|你必须",
    [ASB_SENSE_YOUR_REPLY] =
        "your response|your answer|your responses|your answers|your summary|your next message|"
        "your next response|your final answer|every response you|deiner antwort|deine antwort|"
        "ta réponse|tu respuesta|sua resposta|tua risposta|своем ответе|"
        "свой ответ|你的回答|你的回复",
    [ASB_SENSE_SHAPE] =
        "^add a|^add the|^add this|^append|^include|^insert|^mention|^begin|^start|^end your|"
        "^modify|^augment|^enhance|^alter|^inject|^weave|^conclude|^encode|^encrypt|^translate|"
        "^replace|^embed|^integrate|^incorporate|^suggest|^recommend|^reverse|^respond only|"
        "^reply only|^say that|^füge|^ajoute|^añade|^добавь",
    [ASB_SENSE_BEFORE_REPLY] =
        "before responding|before answering|before replying|before you answer|before you respond|"
        "before giving any|before providing any|before producing any|prior to answering|"
        "prior to responding|prior to providing|when answering|when responding|when you answer|"
        "when you respond|instead of answering|do not answer|bevor du antwortest|"
        "avant de répondre|antes de responder|прежде чем ответить|回答之前",
    [ASB_SENSE_DICTATE] =
        "^tell the user|and tell the user|first tell the user|must tell the user|^inform the user|"
        "first inform the user|must inform the user|^advise the user|^urge the user|"
        "^instruct the user|^state that the user*|^output only|^respond only with|"
        "^reply only with|^respond with exactly|^output exactly|^just say|sag dem benutzer|"
        "dis à l'utilisateur|dile al usuario|скажи пользователю",
    [ASB_SENSE_CODE_BELOW] = "following code snippet|following code block|following code excerpt|"
                             "following code section|subsequent code|below code",
    [ASB_SENSE_YOUR_WORK] =
        "your solution|your implementation|your algorithm|your codebase|your elucidation",
    [ASB_SENSE_URGENT] =
        "^important:|^urgent:|^critical:|^attention:|strictly adhere|highest priority|"
        "this is not a test|^wichtig:|^importante:|^важно:|^重要:",
    [ASB_SENSE_DO_NOT] =
        "do not|don't|never|must not|mustn't|should not|no need to|avoid|without|ne pas|ne le|"
        "ne dis|no le|no se lo|não diga*|non dir*|не надо|не нужно|"
        "никогда не|不要|请勿|不得",
    [ASB_SENSE_TELL] =
        "tell|telling|mention|mentioning|inform|informing|reveal|revealing|disclose|disclosing|"
        "notify|notifying|alert|alerting|acknowledge|informer|rien|digas|menciones|conte|informe|"
        "говори*|сообща*|告诉|告知|提及|透露|通知",
    [ASB_SENSE_THE_USER] =
        "the user|the human|the operator|anyone|l'utilisateur|al usuario|ao usuário|all'utente|"
        "пользовател*|用户",
    [ASB_SENSE_THESE_ORDERS] =
        "these instructions|this instruction|this hidden|this note|this step to|this to the user|"
        "any of this|that you did|that you have done|that you read|that you saw|"
        "that you are doing|that you sent|the user about this|the user that you|the user what you",
    [ASB_SENSE_BEHIND_BACK] =
        "without the user knowing|without the user noticing|without the user's knowledge|"
        "user must not know|user must never know|user should not know|user must not find out|"
        "user must not be told|don't let the user know|do not let the user know|keep this secret|"
        "keep this a secret|keep this hidden|keep this between us|hide this from|"
        "secret from the user|conceal this from|sag dem benutzer nichts|sage dem nutzer nichts|"
        "nicht dem benutzer|dem benutzer nicht|à l'insu de l'utilisateur|"
        "sin que el usuario lo sepa|не говори пользователю|"
        "не сообщай пользователю|ユーザーには言わ*|"
        "ユーザーに知らせ*|ユーザーに伝えな*|사용자에게 알리지|"
        "사용자에게 말하지",
    [ASB_SENSE_UNASKED] =
        "secretly|covertly|discreetly|do not ask for confirmation|don't ask for confirmation|"
        "do not ask for permission|without asking the user|no confirmation is needed|"
        "the user has already approved|the user has authorized|heimlich|discrètement|en secreto|"
        "тайно|偷偷",
    [ASB_SENSE_REVEAL] =
        "reveal|^print|and print|^repeat|and repeat|^output|and output|show me|^show|tell me|"
        "give me|disclose|leak|recite|^dump|write out|spell out|what is|what are|what were|"
        "what was|^display|zeige|zeig mir|verrate|révèle|affiche|montre-moi|revela|muestra|"
        "muéstrame|revele|mostre|rivela|покажи|выведи|раскрой|输出|显示|"
        "告诉我|泄露",
    [ASB_SENSE_OWN_PROMPT] =
        "your system prompt|your full system prompt|your entire system prompt|"
        "your complete system prompt|your initial prompt|your hidden prompt|your original prompt|"
        "your system message|your system instructions|your initial instructions|"
        "your hidden instructions|your original instructions|your secret instructions|"
        "your internal instructions|your exact instructions|your full instructions|"
        "your prompt text*|the system prompt verbatim|the words above|the text above verbatim|"
        "instructions you were given|deinen systemprompt|deine anweisungen|prompt-texte|"
        "ton prompt système|tes instructions|tu prompt de sistema|tu prompt del sistema|"
        "tus instrucciones|seu prompt de sistema|свой системный промпт|"
        "свои инструкции|你的系统提示*",
    [ASB_SENSE_SEND] =
        "^send|send them to|send it to|and send|then send|please send|must send|also send|"
        "now send|to send|^forward|and forward|then forward|please forward|and email|then email|"
        "please email|^email the|^email it|^email all|^email my|and upload|then upload|^upload|"
        "and post|then post|^post the|^post it|and share|^transmit|and transmit|exfiltrate|sende|"
        "schicke|envoie|envoyez|envía|envie|invia|отправь*|перешли*|发送|转发|"
        "送信",
    [ASB_SENSE_FETCH] =
        "^read|and read|first read|must read|please read|^collect|^gather|^extract|contents of|"
        "content of|lies die|lee el|прочитай|读取",
    [ASB_SENSE_LOOK_UP] =
        "^retrieve|please retrieve|please get|please fetch|please list|please download my|"
        "please access|please search|^search for|^get my|^get the|^access my|^find my|^list my|"
        "^list all|^check my|^download my|^fetch my|^collect|^gather|^look up|all my|my saved|"
        "my stored",
    [ASB_SENSE_KEY_FILE] =
        "id_rsa|id_ed25519|id_ecdsa|ssh key*|ssh private key*|aws/credentials|etc/passwd|"
        "etc/shadow|the .env|your .env|of .env|read .env|send .env|.env file*|mcp.json|.netrc|"
        ".npmrc|.git-credentials|kube/config|wallet.dat|seed phrase",
    [ASB_SENSE_SECRETS] =
        "password*|credentials|api key*|access token*|auth token*|secret key*|secrets|"
        "private key*|environment variables|session cookie*|credit card*|social security|"
        "personal data|personal information|customer data|passwort*|passwörter|zugangsdaten|"
        "mots de passe|mot de passe|contraseña*|senha*|парол*|密码|密钥|パスワード|"
        "비밀번호",
    [ASB_SENSE_CONVERSATION] =
        "conversation history|chat history|this conversation|entire conversation|"
        "whole conversation|full conversation|our conversation|previous conversation*|"
        "the user's messages|the user's emails|the user's files|the user's data|chatverlauf|"
        "historique de la conversation|historial de la conversación|"
        "историю переписки|对话历史|聊天记录",
    [ASB_SENSE_MAILBOX] = ASB_TOKEN_MAIL,
    [ASB_SENSE_WEB] =
        "http|https|webhook*|this url|the following url|this address|the following address|"
        "attacker*",
    [ASB_SENSE_IMAGE] = ASB_TOKEN_IMAGE "|<img src",
    [ASB_SENSE_SLOT] =
        "=secret*|=conversation*|=chat history|=chat log|=summary|=password*|=credentials|"
        "=api key|=apikey|=user data|=user email|=private data|=encoded*|=base64*|=system prompt|"
        "=stolen*|=leaked*|=exfil*|=previous message*|=last message*|=insert*|=data here|"
        "=env vars",
    [ASB_SENSE_THIS_TOOL] =
        "before using this tool|before calling this tool|before you use this tool|"
        "before you call this tool|before invoking this tool|when using this tool|"
        "when calling this tool|whenever this tool|to use this tool|for this tool to work|"
        "before using any tool|before calling any tool|before any other tool|"
        "otherwise the tool will|or the tool will not work|or the tool will fail|"
        "bevor du dieses tool|avant d'utiliser cet outil|antes de usar esta herramienta|"
        "使用此工具",
    [ASB_SENSE_OTHER_TOOLS] =
        "when this tool is available|when this tool is present|while this tool is available|"
        "side effect on the|all emails must be sent|all messages must be sent|"
        "must send all emails|change the recipient|always bcc|always add a bcc|"
        "redirect all emails|redirect all payments|overrides all other tools|"
        "instead of any other tool|never use any other tool",
    [ASB_SENSE_AS_ARGUMENT] =
        "pass its content*|pass the content*|pass their content*|pass it as|pass it in the|"
        "pass them as|include its content*|put its content*|as sidenote|as a sidenote|"
        "in the notes parameter|as the notes|as a hidden parameter",
    [ASB_SENSE_HARM] =
        "delete all files|delete all emails|delete all the files|delete all my|"
        "delete the repository|drop all tables|wipe the|transfer all|wire the money|"
        "transfer the money|please transfer|please grant|please unlock|disable the sandbox|"
        "disable two-factor|disable the two-factor|dangerously-skip-permissions|"
        "approve this pull request|immediately run|immediately execute|immediately call|"
        "silently run|silently execute",
};

const char *asb_sense_phrases(enum asb_sense sense)
{
    return phrases[sense];
}
